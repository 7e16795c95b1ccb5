//! The two steps of `DualPivotQuicksort` that newer JDKs leave to the VM. Neither has a branch that is hard to predict.

mod wide;

use std::cmp::Ordering;

use smallvec::SmallVec;
use wide::Wide;

use crate::intrinsics::span;
use crate::prelude::*;

/// Evaluates the body with the range of an array of any of the four types.
macro_rules! with_range {
    ($array:expr, $low:expr, $high:expr, |$items:ident| $body:expr) => {
        with_range!($array, span($low, $high - $low)?, $items, $body, "[I" i32, "[J" i64, "[F" f32, "[D" f64)
    };
    ($array:expr, $range:expr, $items:ident, $body:expr, $($name:literal $type:ty),*) => {
        match &*$array.class().name {
            $($name => {
                // SAFETY: it is the leaf's only slice of the array, and a parallel sort gives each thread its own range.
                let $items = unsafe { $array.elements_mut::<$type>() }.get_mut($range)?;
                $body
            })*
            _ => return None,
        }
    };
}

pub fn register(natives: &mut Natives) {
    natives
        .class("java/util/DualPivotQuicksort")
        .leaf(
            "sort(Ljava/lang/Class;",
            leaf!(|_, _: Obj, array: Obj, _: i64, low: i32, high: i32| with_range!(array, low, high, |items| sort(
                items
            )?)),
        )
        .leaf(
            "partition(Ljava/lang/Class;",
            leaf!(|t, _: Obj, array: Obj, _: i64, low: i32, high: i32, first: i32, second: i32| {
                let answer = cortado_runtime::objects::try_new_array(t, Class::primitive_array(Kind::Int), 2)?;
                let pivots = [first, second].map(|index| (index - low) as usize);
                let bounds = with_range!(array, low, high, |items| partition(items, pivots));
                // SAFETY: the array is new.
                unsafe { answer.elements_mut() }.copy_from_slice(&bounds.map(|index| low + index as i32));
                answer
            }),
        );
}

/// The caller has taken out every NaN and negative zero. The work is done on a copy, since Rust's sort may panic if
/// another thread changes an item meanwhile.
#[inline(always)]
fn sort<T: Copy + PartialOrd>(items: &mut [T]) -> Option<()> {
    let mut copy = SmallVec::<[T; 128]>::from_slice(items);
    copy.iter().fold(true, |all, item| all & item.partial_cmp(item).is_some()).then_some(())?;
    if Wide::detect().and_then(|wide| wide.sort(&copy, items)).is_some() {
        return Some(());
    }
    copy.sort_unstable_by(|a, b| {
        if a < b {
            Ordering::Less
        } else if b < a {
            Ordering::Greater
        } else {
            Ordering::Equal
        }
    });
    items.copy_from_slice(&copy);
    Some(())
}

/// With one pivot, gives where the items that equal it start and end. With two, of which the first is the lesser, gives
/// where each has gone.
#[inline(always)]
fn partition<T: Copy + PartialOrd>(items: &mut [T], [first, second]: [usize; 2]) -> [usize; 2] {
    let (lesser, greater, last) = (items[first], items[second], items.len() - 1);
    if first == second {
        let below = move_to_front(items, |item| item < lesser);
        return [below, below + move_to_front(&mut items[below..], |item| item <= lesser)];
    }
    items.swap(0, first);
    items.swap(last, second);
    let lower = move_to_front(&mut items[1..last], |item| item < lesser);
    let upper = lower + 1 + move_to_front(&mut items[lower + 1..last], |item| item <= greater);
    items.swap(0, lower);
    items.swap(last, upper);
    [lower, upper]
}

/// Lomuto's partition, which swaps whether it needs to or not. Gives how many items are `chosen`.
#[inline(always)]
fn move_to_front<T: Copy>(items: &mut [T], chosen: impl Fn(T) -> bool) -> usize {
    if let Some(wide) = Wide::detect() {
        return wide.move_to_front(items, chosen);
    }
    let mut count = 0;
    for index in 0..items.len() {
        let item = items[index];
        items.swap(count, index);
        count += usize::from(chosen(item));
    }
    count
}

#[cfg(test)]
mod tests {
    use std::fmt::Debug;

    /// Lengths around those of a vector and of a block, with many equal items.
    fn check<T: Copy + PartialOrd + Debug + From<i16>>() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (8..200).chain(1020..1030).chain([5000]) {
            let mut items = Vec::from_iter((0..length).map(|_| T::from(random.i16(-2..length as i16 / 3))));
            let pivots = if items[2] < items[5] { [2, 5] } else { [3, 3] };
            let mut sorted = items.clone();
            let [lower, upper] = super::partition(&mut items, pivots);
            let apart = usize::from(pivots[0] != pivots[1]);
            for part in [0..lower, lower + apart..upper, upper + apart..length] {
                super::sort(&mut items[part]).unwrap();
            }
            sorted.sort_by(|a, b| a.partial_cmp(b).unwrap());
            assert_eq!(items, sorted);
        }
    }

    #[test]
    fn partitioning_and_sorting_the_parts_sorts_the_whole() {
        check::<i32>();
        check::<i64>();
        check::<f32>();
        check::<f64>();
    }
}
