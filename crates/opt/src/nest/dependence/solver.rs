//! Decides whether linear constraints have a solution in integers.
//!
//! Equalities are solved exactly. Inequalities go by Fourier-Motzkin elimination, each rounded to
//! the integers as it is made. "No" is always right; "maybe" is also the answer when a number
//! overflows or the budget runs out, and for the rare system with only fractional solutions.

use alloc::vec::Vec;

use looplift_ir::Collect;
use smallvec::{SmallVec, smallvec};

/// The most rows that one question may combine.
const BUDGET: u32 = 400;

/// A constant, then a coefficient for each variable.
pub(super) type Row = SmallVec<[i64; 12]>;

/// Rows that equal zero, and rows that are at least zero. All have one length.
#[derive(Clone, Debug, Default)]
pub(super) struct System {
    pub equalities: Vec<Row>,
    pub inequalities: Vec<Row>,
}

/// The search stopped without an answer.
struct GaveUp;

pub(in crate::nest) fn gcd(a: i64, b: i64) -> i64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a as i64
}

/// `x * a + y * b`. Entries stay far enough from the limits to be negated.
fn combine(x: &Row, a: i64, y: &Row, b: i64) -> Result<Row, GaveUp> {
    let entry = |(x, y): (&i64, &i64)| x.checked_mul(a)?.checked_add(y.checked_mul(b)?).filter(|&sum| sum != i64::MIN);
    x.iter().zip(y).map(|pair| entry(pair).ok_or(GaveUp)).collected()
}

fn divisor(row: &Row) -> i64 {
    row[1..].iter().fold(0, |divisor, &coefficient| gcd(divisor, coefficient))
}

impl System {
    /// Whether there may be a solution.
    pub fn may_have_solution(mut self) -> bool {
        let mut budget = BUDGET;
        let mut solve = || Ok(self.solve_equalities(&mut budget)? && self.solve_inequalities(&mut budget)?);
        !matches!(solve(), Ok::<_, GaveUp>(false))
    }

    fn solve_equalities(&mut self, budget: &mut u32) -> Result<bool, GaveUp> {
        while let Some(mut row) = self.equalities.pop() {
            *budget = budget.checked_sub(1).ok_or(GaveUp)?;
            let divisor = divisor(&row);
            if row[0].checked_rem(divisor).unwrap_or(row[0]) != 0 {
                return Ok(false);
            }
            let Some(pivot) = (1..row.len()).filter(|&k| row[k] != 0).min_by_key(|&k| row[k].abs()) else { continue };
            let signed_divisor = divisor * row[pivot].signum();
            row.iter_mut().for_each(|entry| *entry /= signed_divisor);
            // With a pivot of 1 this removes its variable. Otherwise it is a change of variable that
            // leaves the row's remainders, as in Euclid's algorithm.
            let mut step: Row = row.iter().map(|entry| entry / row[pivot]).collected();
            if row[pivot] != 1 {
                step[pivot] = 0;
                self.equalities.push(row);
            }
            for other in self.equalities.iter_mut().chain(&mut self.inequalities).filter(|other| other[pivot] != 0) {
                *other = combine(other, 1, &step, -other[pivot])?;
            }
        }
        Ok(true)
    }

    fn solve_inequalities(&mut self, budget: &mut u32) -> Result<bool, GaveUp> {
        let rows = &mut self.inequalities;
        loop {
            for row in rows.iter_mut() {
                match divisor(row) {
                    0 if row[0] < 0 => return Ok(false),
                    0 | 1 => {}
                    divisor => row.iter_mut().for_each(|entry| *entry = entry.div_euclid(divisor)),
                }
            }
            rows.retain(|row| row[1..].iter().any(|&coefficient| coefficient != 0));
            let count = |k: usize, sign: i64| rows.iter().filter(|row| row[k].signum() == sign).count();
            let used = (1..rows.first().map_or(0, Row::len)).filter(|&k| count(k, 0) < rows.len());
            let Some(k) = used.min_by_key(|&k| count(k, 1) * count(k, -1)) else { return Ok(true) };
            let bounds: Vec<Row> = rows.extract_if(.., |row| row[k] != 0).collected();
            for lower in bounds.iter().filter(|row| row[k] > 0) {
                for upper in bounds.iter().filter(|row| row[k] < 0) {
                    *budget = budget.checked_sub(1).ok_or(GaveUp)?;
                    rows.push(combine(lower, -upper[k], upper, lower[k])?);
                }
            }
        }
    }
}

/// A row of `variables` variables, from its constant and the coefficients that are not zero.
pub(super) fn row(variables: usize, constant: i64, terms: impl IntoIterator<Item = (usize, i64)>) -> Row {
    let mut row: Row = smallvec![0; variables + 1];
    row[0] = constant;
    terms.into_iter().for_each(|(variable, coefficient)| row[variable + 1] += coefficient);
    row
}

#[cfg(test)]
mod tests {
    use super::*;

    const VARIABLES: usize = 4;
    const SIDE: i64 = 5;

    fn has_solution(system: &System) -> bool {
        (0..SIDE.pow(VARIABLES as u32)).any(|point| {
            let value = |row: &Row| {
                row[0] + (0..VARIABLES).map(|k| row[k + 1] * (point / SIDE.pow(k as u32) % SIDE)).sum::<i64>()
            };
            system.equalities.iter().all(|row| value(row) == 0) && system.inequalities.iter().all(|row| value(row) >= 0)
        })
    }

    #[test]
    fn agrees_with_enumeration() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut empty, mut refuted) = (0, 0);
        for _ in 0..3000 {
            let mut system = System::default();
            for k in 0..VARIABLES {
                system.inequalities.extend([row(VARIABLES, 0, [(k, 1)]), row(VARIABLES, SIDE - 1, [(k, -1)])]);
            }
            for _ in 0..random.usize(1..5) {
                let (constant, is_equality) = (random.i64(-12..=12), random.u8(..3) == 0);
                let terms = (0..VARIABLES).map(|k| (k, random.i64(-4..=4) * random.i64(0..2)));
                if is_equality { &mut system.equalities } else { &mut system.inequalities }
                    .push(row(VARIABLES, constant, terms));
            }
            let (expected, answer) = (has_solution(&system), system.clone().may_have_solution());
            assert!(answer || !expected, "a solution of {system:?} was missed");
            empty += u32::from(!expected);
            refuted += u32::from(!answer);
        }
        assert!(empty > 1000 && refuted * 100 >= empty * 98, "only {refuted} of {empty} empty systems were refuted");
    }

    #[test]
    fn overflow_gives_maybe() {
        let big = i64::MAX / 2;
        let inequalities = [row(2, 1, [(0, big), (1, -big + 1)]), row(2, -big, [(0, -big + 2), (1, big)])].into();
        assert!(System { equalities: Vec::new(), inequalities }.may_have_solution());
    }
}
