//! Recovers subscripts: `a[i * n + j]` meets `a[i' * n + j']` only where `i = i'` and `j = j'`.
//!
//! The difference of two addresses is written in *units*: 1, and each stride that is not a
//! constant. If what the smaller units contribute always stays below the next unit, by proof or by
//! a run-time check, the bytes meet only where each unit's own multiple is zero. That is linear.

use alloc::vec::Vec;
use core::cmp::{Ordering, Reverse};

use looplift_ir::{Collect, IntCC};
use smallvec::SmallVec;

use super::solver::{Row, System, gcd, row};
use crate::analysis::{Term, sort_few};
use crate::nest::NodeSet;
use crate::nest::bounds::Bounds;
use crate::nest::checks::{Check, Checks};
use crate::nest::model::*;

/// An unknown of the system.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Variable {
    /// A loop's counter when the first access runs; for a loop around both, when either does.
    First(LoopId),
    Second(LoopId),
    /// A product of values in a trip count.
    Parameter(SmallVec<[Node; 3]>),
}

/// The pairs of iterations in which two accesses touch a byte in common.
pub(super) struct Meetings {
    variables: Vec<Variable>,
    system: System,
}

/// A variable, and what the difference of the addresses gains when it grows by 1.
type Column = (Variable, Poly);

impl Meetings {
    /// Sets up the system for two accesses to one array. Loops whose counters are not `inside` are in
    /// the same iteration for both. Gives `None` if the addresses are not affine.
    pub fn new(nest: &Nest, pair: [AccessId; 2], inside: &NodeSet, checks: &mut Checks) -> Option<Meetings> {
        let mut bounds = Bounds::new(nest);
        let (columns, rest) = difference(nest, pair, inside, &mut bounds)?;
        pair.iter().for_each(|&id| bounds.learn(&nest[id].address));
        let mut units = Vec::new();
        let mut polys: Vec<&Poly> = columns.iter().map(|column| &column.1).chain([&rest]).collected();
        sort_few(&mut polys, |poly| Reverse(degree(poly)));
        for poly in polys {
            let (_, left) = in_units(poly, &units)?;
            if let Some(lead) = lead(&left) {
                let size = left.terms().iter().fold(0, |size, term| gcd(size, term.coefficient.into()));
                units.push(left.divided(i32::try_from(size).ok()? * lead.coefficient.signum())?);
                sort_few(&mut units, |unit| Reverse(degree(unit)));
            }
        }
        // For each unit, largest first and bytes last: the constant, then each column's coefficient.
        let mut subscripts: Vec<Row> = alloc::vec![Row::new(); units.len() + 1];
        for poly in [&rest].into_iter().chain(columns.iter().map(|column| &column.1)) {
            let (multiples, left) = in_units(poly, &units)?;
            let entries = multiples.into_iter().chain([left.as_constant()?]);
            subscripts.iter_mut().zip(entries).for_each(|(subscript, entry)| subscript.push(entry.into()));
        }
        let sizes = pair.map(|id| nest.bytes(id) as i32 - 1);
        separate(&mut bounds, nest, &units, &subscripts, &columns, sizes)?;
        checks.extend(&bounds.checks);

        let mut variables: Vec<Variable> = columns.into_iter().map(|column| column.0).collected();
        let limits = domain(nest, inside, &mut variables);
        let count = variables.len();
        subscripts.iter_mut().for_each(|subscript| subscript.resize(count + 1, 0));
        let mut system = System { equalities: subscripts, inequalities: Vec::new() };
        let bytes = system.equalities.pop()?;
        for (sign, size) in [(1, sizes[0]), (-1, sizes[1])] {
            let mut within: Row = bytes.iter().map(|entry| entry * sign).collected();
            within[0] += i64::from(size);
            system.inequalities.push(within);
        }
        system.inequalities.extend(limits.into_iter().map(|(constant, terms)| row(count, constant, terms)));
        Some(Meetings { variables, system })
    }

    /// Whether they meet with the first access's counters ordered so against the second's.
    pub fn exist(&self, order: &[(LoopId, Ordering)]) -> bool {
        let mut system = self.system.clone();
        let index = |variable: Variable| self.variables.iter().position(|other| *other == variable);
        for &(id, ordering) in order {
            // A counter that an address does not mention can be anything.
            let Some((first, second)) = index(Variable::First(id)).zip(index(Variable::Second(id))) else { continue };
            let row = |constant, sign: i64| row(self.variables.len(), constant, [(first, sign), (second, -sign)]);
            match ordering {
                Ordering::Equal => system.equalities.push(row(0, 1)),
                _ => system.inequalities.push(row(-1, ordering as i64)),
            }
        }
        system.may_have_solution()
    }
}

/// The first address less the second: its columns, outermost first, and the rest.
fn difference(nest: &Nest, pair: [AccessId; 2], inside: &NodeSet, bounds: &mut Bounds) -> Option<(Vec<Column>, Poly)> {
    let mut rests = pair.map(|id| nest[id].address.clone());
    let mut loops: SmallVec<[LoopId; 8]> =
        rests.iter().flat_map(Poly::atoms).filter_map(|node| nest.loop_of(node)).collected();
    sort_few(&mut loops, |&id| id);
    loops.dedup();
    let mut columns = Vec::new();
    for id in loops {
        let ((first, first_rest), (second, second_rest)) =
            rests[0].split(nest[id].counter).zip(rests[1].split(nest[id].counter))?;
        rests = [first_rest, second_rest];
        let is_shared = !inside.contains(nest[id].counter);
        if is_shared && first == second {
            continue;
        }
        for (access, stride) in pair.into_iter().zip([&first, &second]).filter(|entry| *entry.1 != Poly::default()) {
            (!stride.atoms().any(|node| inside.contains(node) || nest.is_counter(node))).then_some(())?;
            if !nest[access].in_bounds || nest[access].guard.is_some() {
                bounds.limit(stride, id)?;
            }
        }
        match is_shared {
            true => columns.push((Variable::First(id), &first - &second)),
            false => {
                // A triangular loop's limits say nothing of an access outside it, which also runs where it is skipped.
                let sides = [(Variable::First(id), first), (Variable::Second(id), second.scaled(-1))];
                for (access, column) in pair.into_iter().zip(sides) {
                    if column.1 != Poly::default() || nest.accesses_in(&nest[id].body).contains(&access) {
                        columns.push(column);
                    }
                }
            }
        }
    }
    (!rests.iter().any(|rest| inside.meets(rest))).then(|| (columns, &rests[0] - &rests[1]))
}

/// The term by which a polynomial is recognised as a multiple of a unit.
fn lead(poly: &Poly) -> Option<&Term<Node>> {
    poly.terms().iter().filter(|term| !term.factors.is_empty()).max_by_key(|term| term.factors.len())
}

fn degree(poly: &Poly) -> usize {
    lead(poly).map_or(0, |term| term.factors.len())
}

/// How many of each unit a polynomial holds, and what is left.
fn in_units(poly: &Poly, units: &[Poly]) -> Option<(SmallVec<[i32; 4]>, Poly)> {
    let (mut multiples, mut left) = (SmallVec::new(), poly.clone());
    for unit in units {
        let lead = lead(unit)?;
        let held = left.terms().iter().find(|term| term.factors == lead.factors).map_or(0, |term| term.coefficient);
        let multiple = (held % lead.coefficient == 0).then(|| held / lead.coefficient)?;
        left = left.plus_scaled(unit, multiple.checked_neg()?);
        multiples.push(multiple);
    }
    Some((multiples, left))
}

/// Makes sure that no subscript reaches into the next.
fn separate(
    bounds: &mut Bounds,
    nest: &Nest,
    units: &[Poly],
    subscripts: &[Row],
    columns: &[Column],
    sizes: [i32; 2],
) -> Option<()> {
    // How far below and above zero the smaller units can take the distance between two touched bytes.
    let mut reach = [Poly::constant(sizes[1]), Poly::constant(sizes[0])];
    let mut unit = &Poly::constant(1);
    for (pair, next_unit) in subscripts.windows(2).zip(units).rev() {
        let (next, subscript) = (&pair[0], &pair[1]);
        for (reach, sign) in reach.iter_mut().zip([-1, 1]) {
            let mut most = Poly::constant(subscript[0] as i32).scaled(sign);
            for ((variable, _), &coefficient) in columns.iter().zip(&subscript[1..]) {
                if let (Variable::First(id) | Variable::Second(id), 1..) = (variable, coefficient * i64::from(sign)) {
                    let (_, trip) = bounds.extremes(&nest[*id].trip, true)?;
                    most = most.plus_scaled(&trip.plus(-1), coefficient.abs() as i32);
                }
            }
            *reach = &*reach + &most.times(unit);
        }
        let step = next_unit.scaled(next.iter().fold(0, |step, &entry| gcd(step, entry)) as i32);
        for reach in &reach {
            let room = &step - reach;
            if !bounds.is_natural(&room.clone().plus(-1)) {
                // A check that only the smallest sizes pass would keep the fast copy from running.
                let has_whole_steps = lead(reach).zip(lead(&step)).is_some_and(|(reach, step)| {
                    reach.factors.len() > step.factors.len() && step.factors.iter().all(|it| reach.factors.contains(it))
                });
                let is_hopeless =
                    has_whole_steps || room.terms().iter().all(|term| term.factors.is_empty() || term.coefficient < 0);
                (!is_hopeless).then_some(())?;
                bounds.require(Check::Compare(IntCC::SignedLessThan, reach.clone(), step.clone()))?;
            }
        }
        unit = next_unit;
    }
    Some(())
}

/// A constant, and the coefficients of some variables.
type Limit = (i64, SmallVec<[(usize, i64); 4]>);

/// The inequalities that keep counters within their loops. Adds the variables that they need.
fn domain(nest: &Nest, inside: &NodeSet, variables: &mut Vec<Variable>) -> Vec<Limit> {
    let (mut limits, mut next) = (Vec::new(), 0);
    while let Some(variable) = variables.get(next).cloned() {
        let own = next;
        next += 1;
        let (Variable::First(id) | Variable::Second(id)) = variable else { continue };
        limits.push((0, [(own, 1)][..].into()));
        // A count in which no value is scaled is the same over the integers as modulo 2^32.
        let trip = &nest[id].trip;
        let terms = || trip.terms().iter().filter(|term| !term.factors.is_empty());
        let is_plain = |term: &Term<Node>| match term.factors[..] {
            [node] => term.coefficient.unsigned_abs() == 1 && (nest.is_counter(node) || !inside.contains(node)),
            _ => false,
        };
        let is_triangular =
            trip.atoms().any(|node| nest.is_counter(node)) && terms().count() <= 2 && terms().all(is_plain);
        if !(is_triangular || trip.as_constant().is_some_and(|trip| trip > 0)) {
            continue;
        }
        let mut limit: Limit = (i64::from(trip.constant_part()) - 1, [(own, -1)][..].into());
        for term in terms() {
            let used = match nest.loop_of(term.factors[0]) {
                Some(outer) if matches!(variable, Variable::Second(_)) && inside.contains(term.factors[0]) => {
                    Variable::Second(outer)
                }
                Some(outer) => Variable::First(outer),
                None => Variable::Parameter(term.factors.clone()),
            };
            if !variables.contains(&used) {
                variables.push(used.clone());
            }
            limit.1.extend(
                variables.iter().position(|other| *other == used).map(|index| (index, term.coefficient.into())),
            );
        }
        limits.push(limit);
    }
    limits
}
