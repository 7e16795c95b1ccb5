//! What the `java` launcher has the class library print about itself.

use crate::Program;
use crate::launch::HELPER;
use crate::prelude::*;

const GET_PROPERTY: &str = "(Ljava/lang/String;)Ljava/lang/String;";

/// Prints what the options ask for before the program, or in its place.
pub fn answer(t: &mut Mutator) -> Throws<()> {
    let launch = &library().launch;
    if let Some(word) = &launch.switches.show_settings {
        // Where a size is zero, the library finds it out or leaves it out.
        let [none, stack] = [0, vm().stack_size as i64].map(Value::from);
        let arguments = [true.into(), strings::new(t, word)?.into(), none, none, stack];
        t.call_named(HELPER, "showSettings", "(ZLjava/lang/String;JJJ)V", &arguments)?;
    }
    if let (&Program::Version(stream), _) | (_, Some(stream)) = (&launch.program, launch.show_version) {
        t.call_named("java/lang/VersionProps", "print", "(Z)V", &[(stream == Stream::Error).into()])?;
    }
    match &launch.program {
        Program::FullVersion(stream) => {
            let name = strings::new(t, "java.runtime.version")?.into();
            let version = t.call_named("java/lang/System", "getProperty", GET_PROPERTY, &[name])?.object();
            let version = version.map(|version| strings::to_rust(version.obj(t))).unwrap_or_default();
            match stream {
                Stream::Output => stream.line(format_args!("openjdk {version}")),
                Stream::Error => stream.line(format_args!("openjdk full version \"{version}\"")),
            }
        }
        Program::ListModules => _ = t.call_named(HELPER, "listModules", "()V", &[])?,
        Program::DescribeModule(name) => {
            let name = strings::new(t, name)?.into();
            t.call_named(HELPER, "describeModule", "(Ljava/lang/String;)V", &[name])?;
        }
        _ => {}
    }
    Ok(())
}
