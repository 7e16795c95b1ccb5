//! Symbols that must exist for a library to load, since the JDK binds them all at once.
//!
//! Nearly all serve libjava's wrappers of native methods that the VM binds itself, and so are never called. The rest
//! belong to features that Cortado lacks. Each fails by name.

use crate::exports::refuse;

macro_rules! unused {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> usize {
            refuse(stringify!($name))
        }
    )*};
}

unused! {
    JVM_AddModuleExports JVM_AddModuleExportsToAll JVM_AddModuleExportsToAllUnnamed JVM_AddReadsModule
    JVM_AreNestMates JVM_ArrayCopy JVM_AssertionStatusDirectives JVM_BeforeHalt JVM_CallStackWalk
    JVM_ConstantPoolGetClassAt JVM_ConstantPoolGetClassAtIfLoaded JVM_ConstantPoolGetClassRefIndexAt
    JVM_ConstantPoolGetDoubleAt JVM_ConstantPoolGetFieldAt JVM_ConstantPoolGetFieldAtIfLoaded
    JVM_ConstantPoolGetFloatAt JVM_ConstantPoolGetIntAt JVM_ConstantPoolGetLongAt JVM_ConstantPoolGetMemberRefInfoAt
    JVM_ConstantPoolGetMethodAt JVM_ConstantPoolGetMethodAtIfLoaded JVM_ConstantPoolGetNameAndTypeRefIndexAt
    JVM_ConstantPoolGetNameAndTypeRefInfoAt JVM_ConstantPoolGetSize JVM_ConstantPoolGetStringAt
    JVM_ConstantPoolGetTagAt JVM_ConstantPoolGetUTF8At JVM_CreateThreadSnapshot JVM_CurrentCarrierThread
    JVM_CurrentThread JVM_DefineArchivedModules JVM_DefineClassWithSource JVM_DefineModule JVM_DesiredAssertionStatus
    JVM_DumpClassListToFile JVM_DumpDynamicArchive JVM_DumpThreads JVM_EnsureMaterializedForStackWalk_func
    JVM_ExpandStackFrameInfo JVM_FillInStackTrace JVM_FindClassFromCaller
    JVM_FindLoadedClass JVM_FindPrimitiveClass JVM_FindScopedValueBindings JVM_FindSignal JVM_FreeMemory JVM_GC
    JVM_GetAllThreads JVM_GetAndClearReferencePendingList JVM_GetArrayElement JVM_GetArrayLength
    JVM_GetCDSConfigStatus JVM_GetCallerClass JVM_GetClassAccessFlags JVM_GetClassAnnotations JVM_GetClassConstantPool
    JVM_GetClassContext JVM_GetClassDeclaredConstructors JVM_GetClassDeclaredFields JVM_GetClassDeclaredMethods
    JVM_GetClassFileVersion JVM_GetClassInterfaces JVM_GetClassModifiers JVM_GetClassSignature JVM_GetClassSigners
    JVM_GetClassTypeAnnotations JVM_GetDeclaredClasses JVM_GetDeclaringClass JVM_GetEnclosingMethodInfo
    JVM_GetExtendedNPEMessage JVM_GetFieldTypeAnnotations JVM_GetInheritedAccessControlContext
    JVM_GetMethodParameters JVM_GetMethodTypeAnnotations JVM_GetNanoTimeAdjustment JVM_GetNestHost JVM_GetNestMembers
    JVM_GetNextThreadIdOffset JVM_GetPermittedSubclasses JVM_GetProperties JVM_GetProtectionDomain
    JVM_GetRandomSeedForDumping JVM_GetRecordComponents JVM_GetSimpleBinaryName JVM_GetStackAccessControlContext
    JVM_GetStackTrace JVM_GetSystemPackage JVM_GetSystemPackages JVM_GetTemporaryDirectory JVM_GetVmArguments JVM_Halt
    JVM_HasReferencePendingList JVM_HoldsLock JVM_IHashCode JVM_InitAgentProperties JVM_InitClassName
    JVM_InitStackTraceElement JVM_InitStackTraceElementArray JVM_InitializeFromArchive JVM_InternString JVM_Interrupt
    JVM_InvokeMethod JVM_IsArrayClass JVM_IsCDSDumpingEnabled JVM_IsContinuationsSupported JVM_IsDumpingClassList
    JVM_IsFinalizationEnabled JVM_IsForeignLinkerSupported JVM_IsHiddenClass JVM_IsPreviewEnabled JVM_IsPrimitiveClass
    JVM_IsRecord JVM_IsSharingEnabled JVM_IsThreadAlive JVM_LatestUserDefinedLoader JVM_LogLambdaFormInvoker
    JVM_LookupDefineClass JVM_LookupLambdaProxyClassFromArchive JVM_MaxMemory
    JVM_MoreStackWalk JVM_NeedsClassInitBarrierForCDS JVM_NewArray JVM_NewInstanceFromConstructor JVM_NewMultiArray
    JVM_PhantomReferenceRefersTo JVM_PrintWarningAtDynamicAgentLoad JVM_RaiseSignal JVM_ReferenceClear
    JVM_ReferenceRefersTo JVM_RegisterContinuationMethods JVM_RegisterLambdaProxyClassForArchiving JVM_RegisterSignal
    JVM_ReportFinalizationComplete JVM_ResumeThread JVM_ScopedValueCache JVM_SetArrayElement
    JVM_SetBootLoaderUnnamedModule JVM_SetClassSigners JVM_SetCurrentThread JVM_SetNativeThreadName
    JVM_SetScopedValueCache JVM_SetStackWalkContinuation JVM_SetThreadPriority JVM_Sleep JVM_SleepNanos
    JVM_StartThread JVM_StopThread JVM_SupportsCX8 JVM_SuspendThread JVM_TakeVirtualThreadListToUnblock
    JVM_TotalMemory JVM_VirtualThreadDisableSuspend JVM_VirtualThreadEnd JVM_VirtualThreadHideFrames
    JVM_VirtualThreadMount JVM_VirtualThreadPinnedEvent JVM_VirtualThreadStart JVM_VirtualThreadUnmount
    JVM_WaitForReferencePendingList JVM_Yield
}
