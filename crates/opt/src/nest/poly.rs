//! Polynomials over the `i32` nodes of a nest, modulo 2^32. Addresses and trip counts have this form.

use core::ops::{Add, Mul, Sub};

use cranelift_entity::packed_option::ReservedValue;
use smallvec::SmallVec;

use super::Node;

const MAX_DEGREE: usize = 4;
const MAX_TERMS: usize = 32;

/// A product of nodes. They are sorted, and unused places come last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Monomial([Node; MAX_DEGREE]);

impl Monomial {
    /// The empty product, which sorts after all others.
    pub fn one() -> Monomial {
        Monomial([Node::reserved_value(); MAX_DEGREE])
    }

    pub fn degree(&self) -> usize {
        self.0.iter().take_while(|node| !node.is_reserved_value()).count()
    }

    pub fn factors(&self) -> &[Node] {
        &self.0[..self.degree()]
    }

    fn times(mut self, other: Monomial) -> Option<Monomial> {
        let degree = self.degree();
        self.0.get_mut(degree..degree + other.degree())?.copy_from_slice(other.factors());
        self.0.sort_unstable();
        Some(self)
    }

    /// The product with one factor `node` taken out, if it has one.
    pub fn without(mut self, node: Node) -> Option<Monomial> {
        let index = self.0.iter().position(|&factor| factor == node)?;
        self.0[index] = Node::reserved_value();
        self.0[index..].rotate_left(1);
        Some(self)
    }
}

/// A sum of monomials with coefficients that are not zero. Equal polynomials compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Poly(SmallVec<[(Monomial, i32); 3]>);

impl From<i32> for Poly {
    fn from(constant: i32) -> Poly {
        Poly::term(Monomial::one(), constant)
    }
}

impl From<Node> for Poly {
    fn from(node: Node) -> Poly {
        let mut monomial = Monomial::one();
        monomial.0[0] = node;
        Poly::term(monomial, 1)
    }
}

impl Poly {
    pub fn term(monomial: Monomial, coefficient: i32) -> Poly {
        let mut poly = Poly::default();
        poly.add_term(monomial, coefficient);
        poly
    }

    pub fn add_term(&mut self, monomial: Monomial, coefficient: i32) {
        let index = self.0.iter().position(|term| term.0 >= monomial).unwrap_or(self.0.len());
        match self.0.get_mut(index).filter(|term| term.0 == monomial) {
            Some(term) if term.1 == coefficient.wrapping_neg() => drop(self.0.remove(index)),
            Some(term) => term.1 = term.1.wrapping_add(coefficient),
            None if coefficient != 0 => self.0.insert(index, (monomial, coefficient)),
            None => {}
        }
    }

    pub fn terms(&self) -> &[(Monomial, i32)] {
        &self.0
    }

    /// Every factor of every term.
    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        self.0.iter().flat_map(|term| term.0.factors()).copied()
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    /// The constant term.
    pub fn offset(&self) -> i32 {
        self.0.last().filter(|term| term.0 == Monomial::one()).map_or(0, |term| term.1)
    }

    /// The value, if it is a constant.
    pub fn constant(&self) -> Option<i32> {
        self.0.first().is_none_or(|term| term.0 == Monomial::one()).then(|| self.offset())
    }

    /// The constant `self - other`, if it is one.
    pub fn distance_from(&self, other: &Poly) -> Option<i32> {
        let variable = |poly: &Poly| poly.0.len() - usize::from(poly.offset() != 0);
        (self.0[..variable(self)] == other.0[..variable(other)]).then(|| self.offset().wrapping_sub(other.offset()))
    }

    /// The largest power of two, as an exponent, that is known to divide the value.
    pub fn trailing_zeros(&self) -> u32 {
        self.0.iter().fold(0, |bits, term| bits | term.1).trailing_zeros()
    }

    /// The terms whose monomials pass a test.
    pub fn filter(&self, mut keep: impl FnMut(&Monomial) -> bool) -> Poly {
        Poly(self.0.iter().copied().filter(|term| keep(&term.0)).collect())
    }

    /// The terms that do not have `node` as a factor: the value when `node` is zero.
    pub fn without(&self, node: Node) -> Poly {
        self.filter(|monomial| !monomial.factors().contains(&node))
    }

    /// What `node` is multiplied by. It contains `node` if the polynomial is not linear in it.
    pub fn coefficient(&self, node: Node) -> Poly {
        let mut poly = Poly::default();
        for &(monomial, coefficient) in &self.0 {
            if let Some(rest) = monomial.without(node) {
                poly.add_term(rest, coefficient);
            }
        }
        poly
    }

    /// The quotient, if every coefficient is a multiple of `divisor`, which is positive.
    pub fn divided(&self, divisor: i32) -> Option<Poly> {
        let terms =
            self.0.iter().map(|&(monomial, factor)| (factor % divisor == 0).then_some((monomial, factor / divisor)));
        terms.collect::<Option<_>>().map(Poly)
    }

    /// The product, unless it is too large.
    pub fn times(&self, other: &Poly) -> Option<Poly> {
        let mut product = Poly::default();
        for &(left, x) in &self.0 {
            for &(right, y) in &other.0 {
                product.add_term(left.times(right)?, x.wrapping_mul(y));
            }
        }
        product.within_limits()
    }

    /// The polynomial, unless it has too many terms to work with.
    pub fn within_limits(self) -> Option<Poly> {
        (self.0.len() <= MAX_TERMS).then_some(self)
    }

    /// The polynomial with each node replaced, unless that is too large.
    pub fn substitute(&self, mut replace: impl FnMut(Node) -> Poly) -> Option<Poly> {
        self.0.iter().try_fold(Poly::default(), |sum, (monomial, coefficient)| {
            let mut factors = monomial.factors().iter();
            let term = factors.try_fold(Poly::from(*coefficient), |product, &node| product.times(&replace(node)))?;
            (sum + &term).within_limits()
        })
    }
}

impl Add<&Poly> for Poly {
    type Output = Poly;

    fn add(mut self, other: &Poly) -> Poly {
        other.0.iter().for_each(|&(monomial, coefficient)| self.add_term(monomial, coefficient));
        self
    }
}

impl Sub<&Poly> for Poly {
    type Output = Poly;

    fn sub(mut self, other: &Poly) -> Poly {
        other.0.iter().for_each(|&(monomial, coefficient)| self.add_term(monomial, coefficient.wrapping_neg()));
        self
    }
}

impl Add<i32> for Poly {
    type Output = Poly;

    fn add(mut self, constant: i32) -> Poly {
        self.add_term(Monomial::one(), constant);
        self
    }
}

impl Mul<i32> for Poly {
    type Output = Poly;

    fn mul(mut self, factor: i32) -> Poly {
        self.0.retain(|term| {
            term.1 = term.1.wrapping_mul(factor);
            term.1 != 0
        });
        self
    }
}
