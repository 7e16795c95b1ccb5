//! Disassembly, for `--dump`.

use std::fmt::Write;

use cortado_api::{CompileRequest, CompiledCode, Diagnostics, SiteFrame, VmView};
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

/// Dumps the code if it was asked for. Data follows the first `length` bytes.
pub fn dump(vm: &dyn VmView, request: CompileRequest, code: &CompiledCode, length: usize, diagnostics: &Diagnostics) {
    if diagnostics.dump_folder.is_none() {
        return;
    }
    let method = vm.method(request.method);
    let name = format!("{}.{}", method.class_name.replace('/', "."), method.name);
    if diagnostics.dumps(&name) {
        let entry = request.loop_entry.map(|bci| format!(".loop{bci}")).unwrap_or_default();
        let file = format!("{name}{}.{}{entry}.s", method.descriptor, request.level.name());
        diagnostics.dump(&file, &listing(vm, code, length));
    }
}

fn listing(vm: &dyn VmView, code: &CompiledCode, length: usize) -> String {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_show_branch_size(false);
    options.set_space_after_operand_separator(true);

    let mut text = String::new();
    let mut sites = code.sites.iter().peekable();
    for instruction in Decoder::new(64, &code.bytes[..length], DecoderOptions::NONE) {
        _ = write!(text, "{:#6x}  ", instruction.ip());
        formatter.format(&instruction, &mut text);
        _ = match sites.next_if(|site| u64::from(site.return_offset) == instruction.next_ip()).map(|site| &site.frame) {
            None => writeln!(text),
            Some(SiteFrame::Baseline { bci, depth }) => writeln!(text, "  ; bci {bci}, depth {depth}"),
            Some(SiteFrame::Optimised(site)) => {
                let state = &code.states[site.state as usize];
                let trap = site.trap.map(|trap| format!(", {:?}", trap.reason)).unwrap_or_default();
                let name = vm.method(state.method).name;
                writeln!(text, "  ; {name} at {}{trap}, references {:?}", state.bci, site.references)
            }
        };
    }
    text
}
