//! `--emit-ptx`: a static method, through the graph compiler and the PTX back end.

use cortado_api::{MethodRef, VmView};
use cortado_graph::kernel::Function;

pub(crate) fn inspector(vm: &dyn VmView, method: MethodRef) -> Result<String, String> {
    let info = vm.method(method);
    let refuse =
        |reason: String| format!("{}.{} cannot be a kernel: {reason}", info.class_name.replace('/', "."), info.name);
    if info.code.is_none() {
        return Err(refuse("it is native".into()));
    }
    let function = Function::of_method(vm, method).map_err(|refusal| refuse(refusal.reason))?;
    cortado_ptx::method_to_ptx(&function, &info).map_err(|error| refuse(error.to_string()))
}
