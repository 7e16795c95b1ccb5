#include <ctype.h>
#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define NATIVE(type, name, ...) JNIEXPORT type JNICALL Java_Natives_##name(JNIEnv *env, jclass self, ##__VA_ARGS__)
#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define MANY JNI(GetStaticMethodID, self, "many", "(ZBCSIJFDLjava/lang/Object;DDDDDDFI)Ljava/lang/String;")

static JavaVM *vm;
static jclass natives;

static jint twice(JNIEnv *env, jclass self, jint x) { return 2 * x; }

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *loading, void *reserved) {
    JNIEnv *env;
    vm = loading;
    (*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_1_8);
    natives = JNI(NewGlobalRef, JNI(FindClass, "Natives"));
    JNI(RegisterNatives, natives, &(JNINativeMethod) {"registered", "(I)I", twice}, 1);
    return JNI_VERSION_1_8;
}

NATIVE(jdouble, sum, jbyte b, jfloat f, jchar c, jdouble d, jshort s, jlong j, jint i1, jint i2, jint i3,
       jdouble d1, jdouble d2, jdouble d3, jdouble d4, jdouble d5, jdouble d6, jfloat f2) {
    return d + b + f + c + s + j + i1 + 2 * i2 + 3 * i3 + d1 + 2 * d2 + 3 * d3 + 4 * d4 + 5 * d5 + 6 * d6 + f2;
}

NATIVE(jobject, pick, jint micros, jint index, jobject a, jobject b, jobject c, jobject d, jobject e, jobject f) {
    if (micros > 0) usleep(micros);
    return (jobject[]) {a, b, c, d, e, f}[index];
}

NATIVE(jbyte, lowByte, jint x) { return (jbyte) x; }

NATIVE(jint, recurse, jint depth) { return JNI(CallStaticIntMethod, self, JNI(GetStaticMethodID, self, "deeper", "(I)I"), depth); }

static jint thrice(JNIEnv *env, jclass self, jint x) { return 3 * x; }

NATIVE(void, rebind, jboolean to_nothing) {
    if (to_nothing) JNI(UnregisterNatives, self);
    else JNI(RegisterNatives, self, &(JNINativeMethod) {"registered", "(I)I", thrice}, 1);
}

NATIVE(jint, overloaded__I, jint x) { return -x; }

NATIVE(jint, overloaded___3Ljava_lang_String_2, jobjectArray x) { return JNI(GetArrayLength, x); }

NATIVE(jobject, callWithDots) {
    return JNI(CallStaticObjectMethod, self, MANY, 1, -2, 'c', -4, 5, 6LL << 32, 7.5f, 8.25, self,
               1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 0.1f, 17);
}

NATIVE(jobject, callWithArray) {
    jvalue values[] = {{.z = 0}, {.b = -2}, {.c = 'c'}, {.s = -4}, {.i = 5}, {.j = -6}, {.f = 7.5f}, {.d = 8.25}, {.l = NULL},
                       {.d = 1}, {.d = 2}, {.d = 3}, {.d = 4}, {.d = 5}, {.d = 6}, {.f = 0.1f}, {.i = 17}};
    return JNI(CallStaticObjectMethodA, self, MANY, values);
}

NATIVE(jfloat, callFloat, jfloat x) { return JNI(CallStaticFloatMethod, self, JNI(GetStaticMethodID, self, "halve", "(F)F"), x); }

NATIVE(jobject, build) {
    jclass class = JNI(FindClass, "Natives$Derived");
    jobject object = JNI(NewObject, class, JNI(GetMethodID, class, "<init>", "(F)V"), 1.5f);
#define FIELD(name, type) object, JNI(GetFieldID, class, name, type)
    JNI(SetBooleanField, FIELD("z", "Z"), JNI_TRUE);
    JNI(SetByteField, FIELD("b", "B"), -1);
    JNI(SetCharField, FIELD("c", "C"), 'q');
    JNI(SetShortField, FIELD("s", "S"), JNI(GetByteField, FIELD("b", "B")) * 300);
    JNI(SetIntField, FIELD("i", "I"), JNI(GetCharField, FIELD("c", "C")));
    JNI(SetDoubleField, FIELD("d", "D"), JNI(GetFloatField, FIELD("f", "F")) * 3);
    JNI(SetFloatField, FIELD("f", "F"), JNI(GetDoubleField, FIELD("d", "D")) + 1);
    JNI(SetObjectField, FIELD("l", "Ljava/lang/Object;"), JNI(GetSuperclass, class));
    jfieldID total = JNI(GetStaticFieldID, class, "total", "J");
    JNI(SetLongField, FIELD("j", "J"), JNI(GetStaticLongField, class, total) + 1);
    JNI(SetStaticLongField, class, total, -1);
    return object;
}

NATIVE(jobject, name, jobject object, jboolean virtually) {
    jclass base = JNI(GetSuperclass, JNI(GetObjectClass, object));
    jmethodID name = JNI(GetMethodID, base, "name", "()Ljava/lang/String;");
    return virtually ? JNI(CallObjectMethod, object, name) : JNI(CallNonvirtualObjectMethod, object, base, name);
}

NATIVE(jstring, shout, jstring text) {
    char loud[64];
    const char *bytes = JNI(GetStringUTFChars, text, NULL);
    snprintf(loud, sizeof loud, "%c%s%d", toupper(bytes[0]), bytes + 1, JNI(GetStringUTFLength, text));
    JNI(ReleaseStringUTFChars, text, bytes);
    return JNI(NewStringUTF, loud);
}

NATIVE(jstring, middle, jstring text, jint start, jint count) {
    jchar units[16];
    JNI(GetStringRegion, text, start, count, units);
    return JNI(ExceptionCheck) ? NULL : JNI(NewString, units, count);
}

NATIVE(jintArray, scale, jintArray numbers, jint start, jint count) {
    jint part[16];
    JNI(GetIntArrayRegion, numbers, start, count, part);
    if (JNI(ExceptionCheck)) return NULL;
    for (int mode = 0; mode <= JNI_ABORT; mode += JNI_ABORT) {
        jint *all = JNI(GetIntArrayElements, numbers, NULL);
        all[0] *= 10;
        JNI(ReleaseIntArrayElements, numbers, all, mode);
    }
    jintArray result = JNI(NewIntArray, count + 1);
    JNI(SetIntArrayRegion, result, 1, count, part);
    return result;
}

NATIVE(jlong, sumWhilePinned, jlongArray numbers) {
    jlong sum = 0, length = JNI(GetArrayLength, numbers), *elements = JNI(GetPrimitiveArrayCritical, numbers, NULL);
    while (length > 0) sum += elements[--length];
    JNI(ReleasePrimitiveArrayCritical, numbers, elements, 0);
    return sum;
}

NATIVE(jobjectArray, fill, jclass type, jobject value) {
    jobjectArray array = JNI(NewObjectArray, 2, type, NULL);
    JNI(SetObjectArrayElement, array, 1, value);
    return array;
}

NATIVE(void, store, jobject object, jobjectArray array, jobject a, jobject b, jobject c) {
    jclass class = JNI(GetObjectClass, object);
    JNI(SetObjectField, FIELD("l", "Ljava/lang/Object;"), a);
    JNI(SetStaticObjectField, class, JNI(GetStaticFieldID, class, "shared", "Ljava/lang/Object;"), b);
    JNI(SetObjectArrayElement, array, 500, c);
}

NATIVE(jstring, references, jobject object) {
    char text[64];
    JNI(PushLocalFrame, 4);
    jweak dying = JNI(NewWeakGlobalRef, JNI(NewStringUTF, "dying")), lasting = JNI(NewWeakGlobalRef, object);
    jobject kept = JNI(PopLocalFrame, JNI(NewStringUTF, "kept"));
    for (int i = 0; i < 100000; i++) JNI(DeleteLocalRef, JNI(NewByteArray, 1000));
    JNI(CallStaticVoidMethod, self, JNI(GetStaticMethodID, self, "collect", "()V"));
    snprintf(text, sizeof text, "%d %d %d kinds %d %d %d", JNI(IsSameObject, dying, NULL), JNI(IsSameObject, lasting, object),
             JNI(GetStringLength, kept), JNI(GetObjectRefType, kept), JNI(GetObjectRefType, natives), JNI(GetObjectRefType, lasting));
    JNI(DeleteWeakGlobalRef, dying);
    JNI(DeleteWeakGlobalRef, lasting);
    return JNI(NewStringUTF, text);
}

NATIVE(void, rethrow, jobject task) {
    JNI(CallObjectMethod, task, JNI(GetMethodID, JNI(FindClass, "java/util/concurrent/Callable"), "call", "()Ljava/lang/Object;"));
    jthrowable thrown = JNI(ExceptionOccurred);
    JNI(ExceptionClear);
    JNI(ThrowNew, JNI(GetObjectClass, thrown), "outer");
}

NATIVE(jobject, buffer) {
    static char bytes[] = {1, 2, 3};
    jobject first = JNI(NewDirectByteBuffer, bytes, sizeof bytes);
    return JNI(NewDirectByteBuffer, (char *) JNI(GetDirectBufferAddress, first) + 1, JNI(GetDirectBufferCapacity, first) - 1);
}

NATIVE(jobject, reflect, jobject member) {
    if (JNI(IsInstanceOf, member, JNI(FindClass, "java/lang/reflect/Field"))) {
        return JNI(ToReflectedField, JNI(FindClass, "Natives$Derived"), JNI(FromReflectedField, member), JNI_FALSE);
    }
    return JNI(ToReflectedMethod, self, JNI(FromReflectedMethod, member), JNI_TRUE);
}

NATIVE(jboolean, locked, jobject object) {
    jclass thread = JNI(FindClass, "java/lang/Thread");
    JNI(MonitorEnter, object);
    jboolean held = JNI(CallStaticBooleanMethod, thread, JNI(GetStaticMethodID, thread, "holdsLock", "(Ljava/lang/Object;)Z"), object);
    JNI(MonitorExit, object);
    return held;
}

static void *visit(void *unused) {
    JNIEnv *env;
    if ((*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_1_8) != JNI_EDETACHED) return NULL;
    (*vm)->AttachCurrentThreadAsDaemon(vm, (void **) &env, &(JavaVMAttachArgs) {JNI_VERSION_1_8, "visitor", NULL});
    jclass class = JNI(FindClass, "Natives");
    JNI(CallStaticVoidMethod, class, JNI(GetStaticMethodID, class, "report", "()V"));
    (*vm)->DetachCurrentThread(vm);
    return NULL;
}

NATIVE(void, fromAnotherThread) {
    pthread_t thread;
    pthread_create(&thread, NULL, visit, NULL);
    pthread_join(thread, NULL);
}
