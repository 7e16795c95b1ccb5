//! The observer plugin, which watches the interpreter.

/// An instruction that is about to run.
#[derive(Clone, Copy, Debug)]
pub struct Position<'a> {
    /// The internal name of the method's class, its own name, and its descriptor.
    pub method: [&'a str; 3],
    pub bci: u32,
    /// Tells the thread's live frames apart. A callee's is lower than its caller's.
    pub frame: usize,
    /// The top of the operand stack, if that is an `int`.
    pub top: i32,
}

/// Sees every instruction that is interpreted, on the thread that runs it. With an observer, methods that have bytecode
/// are never replaced by faster code of the VM's own. Without one, the interpreter runs a loop that has no hook.
pub trait Observer: Send + Sync {
    /// No collection can start meanwhile, so it must not wait for a Java thread.
    fn step(&self, at: &Position<'_>);
}
