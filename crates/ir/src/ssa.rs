//! Turns variables, which may be assigned many times, into SSA values.
//!
//! A read that its own block cannot answer gets a placeholder. Once the control flow is complete,
//! each placeholder becomes either a parameter, if its block is in the iterated dominance frontier
//! of the variable's assignments, or an alias of what the nearest dominator leaves in the variable.
//! Only parameters that some read needs are made, and no step walks the blocks between an
//! assignment and a read.

use alloc::vec::Vec;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use crate::graph::{Cfg, Dominators};
use crate::types::VOID;
use crate::{Block, Function, HashMap, InstBuilder, Type, Value, Variable};

/// What one block does with one variable.
#[derive(Clone, Copy, Default)]
struct Local {
    /// What the variable holds on entry, if anything has asked.
    incoming: Option<Value>,
    assigned: Option<Value>,
}

/// The reads and assignments of a set of variables, given in program order within each block.
///
/// [`FunctionBuilder`](crate::FunctionBuilder) is made of this; a pass can use it on a finished function.
#[derive(Default)]
pub struct Variables {
    types: PrimaryMap<Variable, Type>,
    locals: HashMap<(Variable, Block), Local>,
    /// The keys of `locals`, in the order of their arrival.
    touched: Vec<(Variable, Block)>,
    has_placeholders: bool,
}

impl Variables {
    /// Makes a variable, which holds zero until it is assigned.
    pub fn declare(&mut self, ty: Type) -> Variable {
        self.types.push(ty)
    }

    /// Assigns a variable, after the block's earlier reads and assignments.
    pub fn assign(&mut self, block: Block, variable: Variable, value: Value) {
        self.local(variable, block).assigned = Some(value);
    }

    /// What a variable holds after the block's assignments so far.
    pub fn read(&mut self, func: &mut Function, block: Block, variable: Variable) -> Value {
        let ty = self.types.get(variable).copied().unwrap_or(VOID);
        let local = self.local(variable, block);
        if let Some(value) = local.assigned.or(local.incoming) {
            return value;
        }
        let placeholder = *local.incoming.insert(func.make_detached_param(block, ty));
        self.has_placeholders = true;
        placeholder
    }

    fn local(&mut self, variable: Variable, block: Block) -> &mut Local {
        self.locals.entry((variable, block)).or_insert_with(|| {
            self.touched.push((variable, block));
            Local::default()
        })
    }

    /// Adds the parameters and arguments that the reads need, and resolves all aliases.
    ///
    /// The function's control flow must be complete.
    pub fn finish(mut self, func: &mut Function) {
        let mut edges = func.blocks.values().flat_map(|block| &block.edges);
        // Without an entry or with an edge to nowhere there is no graph; the verifier says so.
        if self.has_placeholders && !func.layout.is_empty() && edges.all(|edge| func.blocks.is_valid(edge.block)) {
            let mut touched = core::mem::take(&mut self.touched);
            touched.sort_by_key(|&(variable, _)| variable);
            let mut resolver = Resolver::new(func, self);
            for group in touched.chunk_by(|a, b| a.0 == b.0) {
                resolver.resolve(group[0].0, group.iter().map(|&(_, block)| block));
            }
        }
        func.resolve_aliases();
    }
}

struct Resolver<'a> {
    func: &'a mut Function,
    variables: Variables,
    cfg: Cfg,
    dominators: Dominators,
    frontiers: SecondaryMap<Block, SmallVec<[Block; 2]>>,
    /// The edges from unreachable blocks, which need arguments too.
    dead_edges: SecondaryMap<Block, Vec<(Block, usize)>>,
    zeros: HashMap<Type, Value>,
    /// The last variable whose assignments were found to merge at each block.
    merges: SecondaryMap<Block, Option<Variable>>,
    /// The blocks that assign the current variable or merge its assignments.
    sites: Vec<Block>,
    /// From each preorder number on, the nearest site that dominates the blocks.
    nearest: Vec<(u32, Option<Block>)>,
    /// Placeholders that are not yet resolved.
    pending: Vec<(Block, Value)>,
}

impl<'a> Resolver<'a> {
    fn new(func: &'a mut Function, variables: Variables) -> Self {
        let cfg = Cfg::new(func);
        let dominators = Dominators::new(&cfg);
        let mut frontiers = SecondaryMap::<Block, SmallVec<[Block; 2]>>::new();
        for &join in cfg.order() {
            for predecessor in cfg.predecessors(join) {
                let mut runner = Some(predecessor.block);
                while let Some(block) = runner.filter(|_| runner != dominators.parent(join)) {
                    if frontiers[block].last() == Some(&join) {
                        break;
                    }
                    frontiers[block].push(join);
                    runner = dominators.parent(block);
                }
            }
        }
        let mut dead_edges = SecondaryMap::<Block, Vec<_>>::new();
        for &block in func.layout.iter().filter(|&&block| !cfg.is_reachable(block)) {
            for (index, edge) in func.blocks[block].edges.iter().enumerate() {
                dead_edges[edge.block].push((block, index));
            }
        }
        let (zeros, merges, sites, nearest, pending) = Default::default();
        Resolver { func, variables, cfg, dominators, frontiers, dead_edges, zeros, merges, sites, nearest, pending }
    }

    fn resolve(&mut self, variable: Variable, blocks: impl Iterator<Item = Block>) {
        self.sites.clear();
        for block in blocks {
            let local = self.variables.locals[&(variable, block)];
            self.pending.extend(local.incoming.map(|placeholder| (block, placeholder)));
            self.sites.extend(local.assigned.filter(|_| self.cfg.is_reachable(block)).map(|_| block));
        }
        let Some(&(_, first)) = self.pending.first() else { return };
        let ty = self.func.value_type(first);
        self.add_merge_sites(variable);
        self.index_sites();
        while let Some((block, placeholder)) = self.pending.pop() {
            if self.merges[block] == Some(variable) {
                self.add_param(variable, block, placeholder);
            } else {
                let value = self.value_after(variable, ty, self.dominators.parent(block));
                self.func.set_alias(placeholder, value);
            }
        }
    }

    fn add_merge_sites(&mut self, variable: Variable) {
        let mut next = 0;
        while let Some(&site) = self.sites.get(next) {
            for &join in &self.frontiers[site] {
                if self.merges[join].replace(variable) != Some(variable) {
                    self.sites.push(join);
                }
            }
            next += 1;
        }
    }

    fn index_sites(&mut self) {
        let dominators = &self.dominators;
        self.sites.sort_unstable_by_key(|&site| dominators.preorder(site));
        self.sites.dedup();
        self.nearest.clear();
        self.nearest.push((0, None));
        let mut open = SmallVec::<[Block; 16]>::new();
        for next in self.sites.iter().copied().map(Some).chain([None]) {
            while let Some(&top) = open.last().filter(|&&top| next.is_none_or(|next| !dominators.dominates(top, next)))
            {
                open.pop();
                self.nearest.push((dominators.preorder_end(top), open.last().copied()));
            }
            open.extend(next);
            self.nearest.extend(next.map(|site| (dominators.preorder(site), next)));
        }
    }

    fn add_param(&mut self, variable: Variable, block: Block, param: Value) {
        let ty = self.func.value_type(param);
        self.func.blocks[block].params.push(param);
        for index in 0..self.cfg.predecessors(block).len() {
            let from = self.cfg.predecessors(block)[index];
            let value = self.value_after(variable, ty, Some(from.block));
            self.func.blocks[from.block].edges[from.edge as usize].args.push(value);
        }
        for index in 0..self.dead_edges[block].len() {
            let (from, edge) = self.dead_edges[block][index];
            let zero = self.zero(ty);
            self.func.blocks[from].edges[edge].args.push(zero);
        }
    }

    /// What the variable holds at the end of a reachable block, or before the function starts.
    fn value_after(&mut self, variable: Variable, ty: Type, block: Option<Block>) -> Value {
        let site = block.and_then(|block| {
            let number = self.dominators.preorder(block);
            self.nearest[self.nearest.partition_point(|&(start, _)| start <= number) - 1].1
        });
        let Some(site) = site else { return self.zero(ty) };
        let local = self.variables.locals.entry((variable, site)).or_default();
        local.assigned.or(local.incoming).unwrap_or_else(|| {
            let placeholder = *local.incoming.insert(self.func.make_detached_param(site, ty));
            self.pending.push((site, placeholder));
            placeholder
        })
    }

    fn zero(&mut self, ty: Type) -> Value {
        let entry = self.func.entry();
        *self.zeros.entry(ty).or_insert_with(|| self.func.at(entry, 0).constant(ty, 0))
    }
}
