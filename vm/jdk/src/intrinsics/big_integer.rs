//! `BigInteger`'s products. Java has 32-bit digits, highest first. The work is done on 64-bit limbs, lowest first.

use smallvec::{SmallVec, smallvec};

use crate::intrinsics::{part, span};
use crate::prelude::*;

type Limbs = SmallVec<[u64; 64]>;

pub fn register(natives: &mut Natives) {
    natives
        .class("java/math/BigInteger")
        .leaf(
            "implMultiplyToLen",
            leaf!(|t, x: Obj, x_length: i32, y: Obj, y_length: i32, product: Option<Obj>| {
                let (x, y, length) = (limbs(x, x_length)?, limbs(y, y_length)?, x_length + y_length);
                let fresh = || cortado_runtime::objects::try_new_array(t, Class::primitive_array(Kind::Int), length);
                store(&multiply(&x, &y), product.or_else(fresh)?, length)?
            }),
        )
        .leaf(
            "implSquareToLen",
            leaf!(|_, x: Obj, length: i32, product: Obj, product_length: i32| {
                let x = limbs(x, length).filter(|_| product_length == 2 * length)?;
                store(&multiply(&x, &x), product, product_length)?
            }),
        )
        .leaf(
            "implMontgomeryMultiply",
            leaf!(|_, a: Obj, b: Obj, modulus: Obj, length: i32, inverse: i64, product: Obj| {
                let (a, b, modulus) = (limbs(a, length)?, limbs(b, length)?, limbs(modulus, length)?);
                store(&montgomery([&a, &b, &modulus], inverse as u64, |k| column(&a, &b, k)), product, length)?
            }),
        )
        .leaf(
            "implMontgomerySquare",
            leaf!(|_, a: Obj, modulus: Obj, length: i32, inverse: i64, product: Obj| {
                let (a, modulus) = (limbs(a, length)?, limbs(modulus, length)?);
                store(&montgomery([&a, &a, &modulus], inverse as u64, |k| square_column(&a, k)), product, length)?
            }),
        );
}

#[inline(always)]
fn limbs(array: Obj<'_>, length: i32) -> Option<Limbs> {
    let digits = part::<i32>(array, 0, length).filter(|digits| !digits.is_empty())?;
    let (mut limbs, (odd, pairs)): (Limbs, _) = (smallvec![0; digits.len().div_ceil(2)], digits.as_rchunks());
    let join = |[high, low]: [i32; 2]| u64::from(high as u32) << 32 | u64::from(low as u32);
    limbs.iter_mut().zip(pairs.iter().rev()).for_each(|(limb, &pair)| *limb = join(pair));
    odd.iter().for_each(|&digit| limbs[pairs.len()] = join([0, digit]));
    Some(limbs)
}

#[inline(always)]
fn store<'t>(limbs: &[u64], array: Obj<'t>, length: i32) -> Option<Obj<'t>> {
    // SAFETY: the operands have been copied out, so this is the only slice in use.
    let (odd, pairs) = unsafe { array.elements_mut::<i32>() }.get_mut(span(0, length)?)?.as_rchunks_mut();
    pairs.iter_mut().rev().zip(limbs).for_each(|(pair, &limb)| *pair = [(limb >> 32) as i32, limb as i32]);
    odd.iter_mut().for_each(|digit| *digit = limbs[pairs.len()] as i32);
    Some(array)
}

/// A sum of products of limbs.
#[derive(Clone, Copy, Default)]
struct Sum {
    low: u128,
    high: u64,
}

impl Sum {
    #[inline]
    fn plus(self, other: Sum) -> Sum {
        let (low, carry) = self.low.overflowing_add(other.low);
        Sum { low, high: self.high + other.high + u64::from(carry) }
    }

    #[inline]
    fn plus_product(self, a: u64, b: u64) -> Sum {
        self.plus(Sum { low: u128::from(a) * u128::from(b), high: 0 })
    }

    /// Takes away the lowest limb.
    #[inline]
    fn shift_out(&mut self) -> u64 {
        let limb = self.low as u64;
        *self = Sum { low: self.low >> 64 | u128::from(self.high) << 64, high: 0 };
        limb
    }
}

/// The sum of every `a[i] * b[k - i]`.
#[inline]
fn column(a: &[u64], b: &[u64], k: usize) -> Sum {
    let (a, b) = (a.get((k + 1).saturating_sub(b.len())..).unwrap_or(&[]), &b[..b.len().min(k + 1)]);
    a.iter().zip(b.iter().rev()).fold(Sum::default(), |sum, (&a, &b)| sum.plus_product(a, b))
}

/// `column(a, a, k)`, in which all but the middle product occur twice.
#[inline]
fn square_column(a: &[u64], k: usize) -> Sum {
    let half = column(&a[..k.div_ceil(2)], a, k);
    let middle = if k.is_multiple_of(2) { a[k / 2] } else { 0 };
    half.plus(half).plus_product(middle, middle)
}

fn multiply(a: &[u64], b: &[u64]) -> Limbs {
    let mut sum = Sum::default();
    let limb = |k| {
        sum = sum.plus(column(a, b, k));
        sum.shift_out()
    };
    (0..a.len() + b.len()).map(limb).collect()
}

/// `a * b / 2^(64 * limbs)` modulo `modulus`. `inverse` is minus the reciprocal of the modulus, in one limb, and
/// `product` gives the columns of `a * b`.
#[inline(always)]
fn montgomery(operands @ [.., modulus]: [&[u64]; 3], inverse: u64, product: impl Fn(usize) -> Sum) -> Limbs {
    let mut result: Limbs = smallvec![0; modulus.len()];
    let overflows = cortado_ciphers::montgomery(operands, inverse, &mut result)
        .unwrap_or_else(|| reduce(product, modulus, inverse, &mut result));
    finish(&mut result, overflows, modulus);
    result
}

/// The operands are below the modulus, so the result is below twice that, and one subtraction is enough.
#[inline]
fn finish(result: &mut [u64], overflows: bool, modulus: &[u64]) {
    if overflows || result.iter().rev().ge(modulus.iter().rev()) {
        let mut borrow = false;
        for (limb, &subtrahend) in result.iter_mut().zip(modulus) {
            (*limb, borrow) = limb.borrowing_sub(subtrahend, borrow);
        }
    }
}

/// Adds to a product the multiple of the modulus that clears its lower half. The upper half goes to `upper`, and the
/// bit above that is returned.
#[inline]
fn reduce(product: impl Fn(usize) -> Sum, modulus: &[u64], inverse: u64, upper: &mut [u64]) -> bool {
    let (length, mut sum) = (modulus.len(), Sum::default());
    let mut multiple: Limbs = smallvec![0; length];
    let factors = &mut multiple[..];
    for k in 0..length {
        sum = sum.plus(product(k)).plus(column(&factors[..k], modulus, k));
        factors[k] = (sum.low as u64).wrapping_mul(inverse);
        sum = sum.plus_product(factors[k], modulus[0]);
        sum.shift_out();
    }
    for (k, limb) in (length..).zip(upper) {
        sum = sum.plus(product(k)).plus(column(factors, modulus, k));
        *limb = sum.shift_out();
    }
    sum.low != 0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remainder(limbs: &[u64], divisor: u64) -> u128 {
        limbs.iter().rev().fold(0, |rest, &limb| (rest << 64 | u128::from(limb)) % u128::from(divisor))
    }

    /// `2^64 - 1` divides a modulus whose limbs are all ones, and modulo it the reduction divides by one.
    #[test]
    fn products_have_the_right_remainders() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in 1..70 {
            let [a, b] = [(); 2].map(|()| Vec::from_iter((0..length).map(|_| random.u64(..))));
            let expected =
                |a: &[u64], b: &[u64], divisor| remainder(a, divisor) * remainder(b, divisor) % u128::from(divisor);
            let (divisor, shorter) = (random.u64(1..), &b[length / 2..]);
            assert_eq!(remainder(&multiply(&a, shorter), divisor), expected(&a, shorter, divisor));
            let modulus = vec![u64::MAX; length];
            let product = montgomery([&a, &b, &modulus], 1, |k| column(&a, &b, k));
            assert_eq!(remainder(&product, u64::MAX), expected(&a, &b, u64::MAX));
            let square = montgomery([&a, &a, &modulus], 1, |k| square_column(&a, k));
            assert_eq!(remainder(&square, u64::MAX), expected(&a, &a, u64::MAX));
        }
    }

    #[test]
    fn vectors_agree_with_columns() {
        let mut random = fastrand::Rng::with_seed(2);
        for length in (1..70).cycle().take(2000) {
            let mut limb = || [0, u64::MAX, random.u64(..), random.u64(..)][random.usize(..4)];
            let [mut a, mut b, mut modulus] = [(); 3].map(|()| Vec::from_iter((0..length).map(|_| limb())));
            modulus[length - 1] |= 2;
            modulus[0] |= 1;
            [a[length - 1], b[length - 1]] = [modulus[length - 1] - 1, modulus[length - 1] / 2];
            let newton = |x: u64, _| x.wrapping_mul(2u64.wrapping_sub(x.wrapping_mul(modulus[0])));
            let (inverse, columns) = ((0..6).fold(1, newton).wrapping_neg(), |k| column(&a, &b, k));
            let mut expected = vec![0; length];
            let overflows = reduce(columns, &modulus, inverse, &mut expected);
            finish(&mut expected, overflows, &modulus);
            assert_eq!(montgomery([&a, &b, &modulus], inverse, columns)[..], expected, "{length} limbs");
        }
    }
}
