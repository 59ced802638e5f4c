//! Polynomials modulo 2^32 over values and iteration numbers.
//!
//! One form serves addresses, strides and trip counts: `&a[i * n + j]` is `a + 4*n*I0 + 4*I1`.
//! Terms are kept sorted and never zero, so equal polynomials compare equal.

use core::cmp::Ordering;
use core::fmt;
use core::ops::{Add, Sub};

use looplift_ir::graph::Loop;
use looplift_ir::types::I32;
use looplift_ir::{Collect, InstBuilder, OpcodeBuilder, Value};
use smallvec::SmallVec;

use super::sort_few;

/// A variable of a polynomial.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    /// An `i32` of which nothing more is known.
    Value(Value),
    /// How many times a loop has gone round since it was entered.
    Iteration(Loop),
}

/// A product of atoms and a number.
#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term<A = Atom> {
    /// The atoms, sorted; none for the constant term.
    pub factors: SmallVec<[A; 3]>,
    /// The number, which is not zero.
    pub coefficient: i32,
}

/// A sum of terms. The default is zero.
#[derive(Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Polynomial<A> {
    terms: SmallVec<[Term<A>; 3]>,
}

/// A polynomial in values and iteration numbers.
pub type Poly = Polynomial<Atom>;

impl<A: Copy> Term<A> {
    #[inline]
    fn new(factors: &[A], coefficient: i32) -> Self {
        let factors = match *factors {
            [] => SmallVec::new(),
            [only] => SmallVec::from_buf_and_len([only; 3], 1),
            [first, second] => SmallVec::from_buf_and_len([first, second, second], 2),
            _ => SmallVec::from_slice(factors),
        };
        Term { factors, coefficient }
    }
}

// The derived ones go through `SmallVec`'s iterators, which take several times as long.
impl<A: Copy> Clone for Term<A> {
    fn clone(&self) -> Self {
        Term::new(&self.factors, self.coefficient)
    }
}

impl<A: Copy> Clone for Polynomial<A> {
    fn clone(&self) -> Self {
        let mut copy = Polynomial { terms: SmallVec::with_capacity(self.terms.len()) };
        self.terms.iter().for_each(|term| copy.terms.push(term.clone()));
        copy
    }
}

impl<A> Default for Polynomial<A> {
    fn default() -> Self {
        Polynomial { terms: SmallVec::new() }
    }
}

impl Poly {
    /// A value alone.
    pub fn value(value: Value) -> Poly {
        Poly::atom(Atom::Value(value))
    }

    /// A loop's iteration number, from 0.
    pub fn iteration(id: Loop) -> Poly {
        Poly::atom(Atom::Iteration(id))
    }

    /// The value, if this is a value plus [`constant_part`](Self::constant_part).
    pub fn as_offset_value(&self) -> Option<Value> {
        let (_, [term]) = self.parts() else { return None };
        if let ([Atom::Value(value)], 1) = (&term.factors[..], term.coefficient) { Some(*value) } else { None }
    }

    /// Emits the code that computes a polynomial in values alone.
    pub fn emit_local(&self, builder: &mut impl InstBuilder) -> Value {
        self.emit(builder, |_| unreachable!("the polynomial mentions no loop"))
    }

    /// Emits the code that computes it. `iteration` gives the value of a loop's iteration number.
    pub fn emit(&self, builder: &mut impl InstBuilder, mut iteration: impl FnMut(Loop) -> Value) -> Value {
        self.emit_with(builder, &mut |atom| match atom {
            Atom::Value(value) => value,
            Atom::Iteration(id) => iteration(id),
        })
    }
}

impl<A: Copy + Ord + 'static> Polynomial<A> {
    /// A number.
    pub fn constant(n: i32) -> Self {
        if n == 0 { Self::default() } else { Self::of_term(Term::new(&[], n)) }
    }

    /// An atom alone.
    pub fn atom(atom: A) -> Self {
        Self::of_term(Term::new(&[atom], 1))
    }

    fn of_term(term: Term<A>) -> Self {
        let mut sum = Self::default();
        sum.terms.push(term);
        sum
    }

    /// The terms, with the constant one first.
    pub fn terms(&self) -> &[Term<A>] {
        &self.terms
    }

    /// The atoms of every term, with repeats.
    pub fn atoms(&self) -> impl Iterator<Item = A> {
        self.terms.iter().flat_map(|term| term.factors.iter().copied())
    }

    /// The constant term.
    pub fn constant_part(&self) -> i32 {
        self.parts().0
    }

    /// The number, if there is no atom.
    pub fn as_constant(&self) -> Option<i32> {
        if let (constant, []) = self.parts() { Some(constant) } else { None }
    }

    /// `self - other`, if that is a number.
    pub fn offset_from(&self, other: &Self) -> Option<i32> {
        let ((constant, terms), (other_constant, other_terms)) = (self.parts(), other.parts());
        (terms == other_terms).then(|| constant.wrapping_sub(other_constant))
    }

    /// The constant term, and the others.
    fn parts(&self) -> (i32, &[Term<A>]) {
        match &self.terms[..] {
            [first, others @ ..] if first.factors.is_empty() => (first.coefficient, others),
            terms => (0, terms),
        }
    }

    /// The sum of the terms whose factors pass a test.
    pub fn filtered(&self, keep: impl Fn(&[A]) -> bool) -> Self {
        Self { terms: self.terms.iter().filter(|term| keep(&term.factors)).cloned().collected() }
    }

    /// `self + n`.
    pub fn plus(mut self, n: i32) -> Self {
        self.add_term(&[], n);
        self
    }

    /// `self * n`.
    pub fn scaled(&self, n: i32) -> Self {
        let mut product = Self::default();
        for term in &self.terms {
            match term.coefficient.wrapping_mul(n) {
                0 => {}
                coefficient => product.terms.push(Term::new(&term.factors, coefficient)),
            }
        }
        product
    }

    /// `self + other * n`.
    pub fn plus_scaled(mut self, other: &Self, n: i32) -> Self {
        self.add_scaled(other, n);
        self
    }

    fn add_scaled(&mut self, other: &Self, n: i32) {
        other.terms.iter().for_each(|term| self.add_term(&term.factors, term.coefficient.wrapping_mul(n)));
    }

    /// `self * other`.
    pub fn times(&self, other: &Self) -> Self {
        if let Some(n) = other.as_constant() {
            return self.scaled(n);
        }
        let mut product = Self::default();
        for left in &self.terms {
            for right in &other.terms {
                let mut factors = left.clone().factors;
                for &atom in &right.factors {
                    factors.insert(factors.partition_point(|&other| other < atom), atom);
                }
                product.add_term(&factors, left.coefficient.wrapping_mul(right.coefficient));
            }
        }
        product
    }

    /// `self / n`, if that divides every coefficient.
    pub fn divided(&self, n: i32) -> Option<Self> {
        let mut quotient = self.clone();
        for term in &mut quotient.terms {
            term.coefficient = (term.coefficient.checked_rem(n)? == 0).then(|| term.coefficient / n)?;
        }
        Some(quotient)
    }

    /// The `(coefficient, rest)` such that this is `coefficient * atom + rest`, if it is linear in `atom`.
    pub fn split(&self, atom: A) -> Option<(Self, Self)> {
        Some((self.coefficient(atom)?, self.filtered(|factors| !factors.contains(&atom))))
    }

    /// The coefficient alone of a [`split`](Self::split).
    pub fn coefficient(&self, atom: A) -> Option<Self> {
        let mut coefficient = Self::default();
        for term in &self.terms {
            let Some(index) = term.factors.iter().position(|&other| other == atom) else { continue };
            match (&term.factors[..index], &term.factors[index + 1..]) {
                (_, [next, ..]) if *next == atom => return None,
                ([], others) | (others, []) => coefficient.add_term(others, term.coefficient),
                (before, after) => coefficient.add_term(&[before, after].concat(), term.coefficient),
            }
        }
        Some(coefficient)
    }

    /// This with `by` in place of `atom`.
    pub fn substitute(&self, atom: A, by: &Self) -> Self {
        self.substitute_all(&|other| (other == atom).then_some(by))
    }

    /// This with every atom replaced for which `by` has an answer.
    pub fn substitute_all<'p>(&self, by: &dyn Fn(A) -> Option<&'p Self>) -> Self {
        let mut sum = Self::default();
        for term in &self.terms {
            let Some(first) = term.factors.iter().find_map(|&atom| by(atom)) else {
                sum.add_term(&term.factors, term.coefficient);
                continue;
            };
            if term.factors.len() == 1 {
                sum.add_scaled(first, term.coefficient);
                continue;
            }
            let mut kept = term.clone();
            kept.factors.retain(|&mut atom| by(atom).is_none());
            let start = Self::of_term(kept);
            let product = term.factors.iter().filter_map(|&atom| by(atom)).fold(start, |all, next| all.times(next));
            sum.add_scaled(&product, 1);
        }
        sum
    }

    /// Whether it is small enough to compute with. Analyses give up on larger ones.
    pub fn is_small(&self) -> bool {
        self.terms.len() <= 16 && self.terms.iter().all(|term| term.factors.len() <= 5)
    }

    /// Emits the code that computes it. `value_of` gives the value of an atom.
    pub fn emit_with(&self, builder: &mut impl InstBuilder, value_of: &mut dyn FnMut(A) -> Value) -> Value {
        // Terms with one coefficient share a multiplication. Ending on the smallest positive one
        // puts a base address last, where it folds into an addressing mode or a shifted operand.
        let mut terms: SmallVec<[&Term<A>; 4]> = self.parts().1.iter().collected();
        sort_few(&mut terms, |term| (term.coefficient < 0, core::cmp::Reverse(term.coefficient)));
        let mut sum = None;
        for group in terms.chunk_by(|a, b| a.coefficient == b.coefficient) {
            let mut part = None;
            for term in group {
                let mut product = None;
                for &atom in &term.factors {
                    let factor = value_of(atom);
                    product = Some(product.map_or(factor, |product| builder.imul(product, factor)));
                }
                part = part.zip(product).map(|(part, product)| builder.iadd(part, product)).or(product);
            }
            let Some(part) = part else { continue };
            sum = Some(match (sum, group[0].coefficient) {
                (None, 1) => part,
                (None, n) => builder.imul_imm(part, n.into()),
                (Some(sum), 1) => builder.iadd(part, sum),
                (Some(sum), -1) => builder.isub(sum, part),
                (Some(sum), n) => {
                    let scaled = builder.imul_imm(part, n.wrapping_abs().into());
                    if n < 0 { builder.isub(sum, scaled) } else { builder.iadd(sum, scaled) }
                }
            });
        }
        match (sum, self.constant_part()) {
            (None, n) => builder.iconst(I32, n.into()),
            (Some(sum), 0) => sum,
            (Some(sum), n) => builder.iadd_imm(sum, n.into()),
        }
    }

    fn add_term(&mut self, factors: &[A], coefficient: i32) {
        if coefficient == 0 {
            return;
        }
        // Terms mostly come in order.
        let terms = &mut self.terms[..];
        let mut index = terms.len();
        while let Some(term) = index.checked_sub(1).map(|before| &mut terms[before]) {
            match term.factors[..].cmp(factors) {
                Ordering::Less => break,
                Ordering::Greater => index -= 1,
                Ordering::Equal => {
                    term.coefficient = term.coefficient.wrapping_add(coefficient);
                    if term.coefficient == 0 {
                        self.terms.remove(index - 1);
                    }
                    return;
                }
            }
        }
        match index == terms.len() {
            true => self.terms.push(Term::new(factors, coefficient)),
            false => self.terms.insert(index, Term::new(factors, coefficient)),
        }
    }
}

impl<A: Copy + Ord + 'static> Add for &Polynomial<A> {
    type Output = Polynomial<A>;

    fn add(self, other: Self) -> Polynomial<A> {
        self.clone().plus_scaled(other, 1)
    }
}

impl<A: Copy + Ord + 'static> Sub for &Polynomial<A> {
    type Output = Polynomial<A>;

    fn sub(self, other: Self) -> Polynomial<A> {
        self.clone().plus_scaled(other, -1)
    }
}

impl<A: Copy + Ord + fmt::Display + 'static> fmt::Display for Polynomial<A> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut first = true;
        let mut sign = |n: i32| match (core::mem::take(&mut first), n < 0) {
            (true, false) => "",
            (true, true) => "-",
            (false, false) => " + ",
            (false, true) => " - ",
        };
        for term in self.parts().1 {
            f.write_str(sign(term.coefficient))?;
            if term.coefficient.unsigned_abs() != 1 {
                write!(f, "{}*", term.coefficient.unsigned_abs())?;
            }
            for (index, atom) in term.factors.iter().enumerate() {
                write!(f, "{}{atom}", if index == 0 { "" } else { "*" })?;
            }
        }
        match self.constant_part() {
            0 if !self.terms.is_empty() => Ok(()),
            n => write!(f, "{}{}", sign(n), n.unsigned_abs()),
        }
    }
}

impl fmt::Display for Atom {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Atom::Value(value) => write!(f, "{value}"),
            Atom::Iteration(id) => write!(f, "i{}", id.as_u32()),
        }
    }
}
