use looplift_ir::entity::EntityRef;
use looplift_ir::graph::{Cfg, Dominators, Graph};
use looplift_ir::{Block, Edge, Function};

struct Successors(Vec<Vec<usize>>);

impl Graph for Successors {
    fn entry(&self) -> Block {
        Block::new(0)
    }

    fn block_count(&self) -> usize {
        self.0.len()
    }

    fn successor(&self, block: Block, index: usize) -> Option<Block> {
        self.0[block.index()].get(index).copied().map(Block::new)
    }
}

impl Successors {
    fn reached_without(&self, removed: usize) -> Vec<bool> {
        let (mut reached, mut work) = (vec![false; self.0.len()], vec![0]);
        while let Some(block) = work.pop() {
            if block != removed && !std::mem::replace(&mut reached[block], true) {
                work.extend(&self.0[block]);
            }
        }
        reached
    }
}

#[test]
fn a_block_dominates_what_cannot_be_reached_without_it() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let count = rng.usize(1..16);
        let graph =
            Successors((0..count).map(|_| (0..rng.usize(1..4)).map(|_| rng.usize(..count)).collect()).collect());
        let (dominators, reachable) = (Dominators::new(&Cfg::new(&graph)), graph.reached_without(count));
        for a in 0..count {
            for (b, still_reached) in graph.reached_without(a).into_iter().enumerate() {
                let expected = reachable[b] && !still_reached;
                assert_eq!(dominators.dominates(Block::new(a), Block::new(b)), expected, "{a}, {b} in {:?}", graph.0);
            }
        }
    }
}

#[test]
fn a_graph_describes_a_function_until_a_reachable_edge_changes() {
    const BLOCKS: usize = 6;
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let mut func = Function::default();
        let blocks = [(); BLOCKS].map(|()| func.add_block());
        let mut edges = || (0..rng.usize(..3)).map(|_| Edge::new(blocks[rng.usize(1..BLOCKS)], &[])).collect();
        blocks.iter().for_each(|&block| func.blocks[block].edges = edges());
        let (cfg, changed) = (Cfg::new(&func), blocks[1]);
        assert!(cfg.describes(&func));
        let old = std::mem::replace(&mut func.blocks[changed].edges, edges());
        assert_eq!(cfg.describes(&func), !cfg.is_reachable(changed) || old == func.blocks[changed].edges);
    }
}
