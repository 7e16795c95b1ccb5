//! One level of a reduction's tree. Each thread combines a run of rows from left to right, so operands keep their order.

use cortado_graph::kernel::{Operator, Reduction, Row};

use super::entry::Entry;
use super::lower::{Lowered, lower};
use super::writer::{Class, Operand, compute, emit};
use super::{places, presence, store_row};
use crate::footprint::{Footprint, Source};

/// How many rows become one.
pub const FAN_IN: u64 = 32;

/// The entry's own parameters are the rows and flags to fill, those to read, and how many there are to read.
pub fn fold<'a>(reductions: &[Reduction], row: &Row, footprint: &'a mut Footprint) -> Lowered<Entry<'a>> {
    let mut entry = Entry::new(footprint);
    let out = &entry.out;
    let [rows, flags, term_rows, term_flags, term_count] =
        ["rows", "flags", "term_rows", "term_flags", "term_count"].map(|name| out.parameter(name, Class::Long));
    let zero = |reduction: &Reduction| out.copy(Operand::Immediate(Class::of(reduction.ty), 0));
    let totals: Vec<_> = reductions.iter().map(zero).collect();
    let has_totals = out.copy(Operand::integer(Class::Int, 0));
    let number = compute!(out, Class::Long, "mul.lo.s64", entry.number, FAN_IN);
    let end = compute!(out, Class::Long, "min.s64", compute!(out, Class::Long, "add.s64", number, FAN_IN), term_count);
    let [turn, combine, next] = [(); 3].map(|()| out.label());

    out.bind(turn);
    let is_present = compute!(out, Class::Int, "ld.global.u8", presence(&entry, term_flags, number));
    emit!(out, "@{} bra {next}", out.compare("eq", is_present, 0));
    let places = places(&entry, row, term_rows, number).into_iter().zip(&totals);
    let terms: Vec<_> =
        places.map(|((suffix, address), total)| compute!(out, total.class(), "ld.global.{suffix}", address)).collect();
    emit!(out, "@{} bra {combine}", out.compare("ne", has_totals, 0));
    totals.iter().zip(&terms).for_each(|(&total, &term)| out.assign(total, term));
    out.assign(has_totals, is_present);
    emit!(out, "bra {next}");

    out.bind(combine);
    for ((reduction, &total), term) in reductions.iter().zip(&totals).zip(terms) {
        match &reduction.operator {
            &Operator::Binary(op) => entry.out.assign(total, entry.out.binary(op, total, term)),
            Operator::Function(function) => {
                let parameter = |entry: &mut Entry<'_>, index, ty| match index {
                    0 => total.into(),
                    1 => term.into(),
                    _ => entry.input(Source::Argument(index - 2), ty),
                };
                lower(&mut entry, function, parameter, &mut |entry, values| entry.out.assign(total, values[0]))?;
            }
        }
    }

    let out = &entry.out;
    out.bind(next);
    emit!(out, "add.s64 {number}, {number}, 1");
    emit!(out, "@{} bra {turn}", out.compare("lt", number, end));
    store_row(&entry, row, rows, &totals);
    emit!(out, "st.global.u8 {}, {has_totals}", presence(&entry, flags, entry.number));
    Ok(entry)
}
