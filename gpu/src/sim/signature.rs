//! The parameters of a kernel, which a launch has to match.

use super::tokens::{Parsed, Tokens};
use crate::{Argument, Error, Result};

/// Read from the text, because the driver takes the arguments of a launch on trust.
#[derive(Clone, Debug)]
pub struct Signature {
    /// In bytes.
    pub sizes: Vec<usize>,
}

impl Signature {
    pub fn of(ptx: &str, entry: &str) -> Result<Signature> {
        let sizes = Tokens::new(ptx).and_then(|tokens| parameter_sizes(tokens, entry));
        sizes.map(|sizes| Signature { sizes }).map_err(Error::Rejected)
    }

    pub fn check(&self, arguments: &[Argument]) -> Result<()> {
        if arguments.iter().map(|argument| argument.bits().1).eq(self.sizes.iter().copied()) {
            return Ok(());
        }
        Err(Error::Rejected(format!("{arguments:?} do not fit parameters of {:?} bytes", self.sizes)))
    }
}

fn parameter_sizes(mut tokens: Tokens, entry: &str) -> Parsed<Vec<usize>> {
    while !(tokens.take().map_err(|_| format!("there is no entry `{entry}`"))? == ".entry" && tokens.eat(entry)) {}
    let mut sizes = Vec::new();
    let has_list = tokens.eat("(");
    while has_list && !tokens.eat(")") {
        tokens.expect(".param")?;
        sizes.push(tokens.ty()?.bytes() as usize);
        tokens.take()?;
        tokens.eat(",");
    }
    Ok(sizes)
}
