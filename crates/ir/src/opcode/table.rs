//! The opcode table. A row gives the name, the format, the class of lanes, the typing rule and the effects.

use super::{Effects, Format, Lanes, Typing};
use crate::types::{F32, F64, VOID};
use crate::{
    AtomicRmwOp, Block, Constant, Edge, FloatCC, FuncRef, GlobalValue, Inst, InstBuilder, InstData, IntCC, MemFlags,
    Payload, SigRef, StackSlot, TrapCode, Type, Value,
};

opcodes! {
    // Control flow

    /// Goes to a block.
    Jump jump: Jump Any Void TERMINATOR;
    /// Takes the first edge if `x` is not zero, else the second.
    Brif brif: Brif ScalarInt Void TERMINATOR;
    /// Takes case `x`, or the default edge if there is no such case.
    BrTable br_table: BrTable Word Void TERMINATOR;
    /// Returns values to the caller.
    Return return_: Return Any Void TERMINATOR;
    /// Traps.
    Trap trap: Trap Any Void TERMINATOR TRAPS;
    /// Promises that control never gets here.
    Unreachable unreachable: Effect Any Void TERMINATOR;
    /// Traps if `x` is zero.
    Trapz trapz: CondTrap ScalarInt Void TRAPS;
    /// Traps if `x` is not zero.
    Trapnz trapnz: CondTrap ScalarInt Void TRAPS;
    /// Calls a function.
    Call call: Call Any Call CALLS READS WRITES TRAPS;
    /// Calls the function at an address.
    CallIndirect call_indirect: CallIndirect Any Call CALLS READS WRITES TRAPS;
    /// Calls a function in place of this one, and returns what it returns.
    ReturnCall return_call: Call Any Void TERMINATOR CALLS READS WRITES TRAPS;
    /// As `return_call`, to the function at an address.
    ReturnCallIndirect return_call_indirect: CallIndirect Any Void TERMINATOR CALLS READS WRITES TRAPS;
    /// `x`, as the first value of a hardware loop's counter. Stands in the loop's preheader.
    LoopStart loop_start: Unary Word Same PINNED;
    /// The counter `x` less `n`, or zero if that would be negative. It feeds the `brif` that ends
    /// the loop, whose first edge passes it back to the header, and nothing else.
    LoopDec loop_dec: UnaryImm Word Same PINNED;
    /// Does nothing.
    Nop nop: Effect Any Void;

    // Constants and addresses

    /// An integer.
    Iconst iconst: IntConst ScalarInt Given;
    /// A 32-bit floating-point number.
    F32const f32const: F32Const Float Given;
    /// A 64-bit floating-point number.
    F64const f64const: F64Const Float Given;
    /// A vector, from its little-endian bytes.
    Vconst vconst: VectorConst Vector Given;
    /// The address of a place in a stack slot.
    StackAddr stack_addr: StackAddr Word Given;
    /// The address of a symbol.
    SymbolValue symbol_value: SymbolAddr Word Given;
    /// The address of a function.
    FuncAddr func_addr: FuncAddr Word Given;
    /// In a variadic function, the address of the unnamed arguments, laid out as on the stack.
    VarargsAddr varargs_addr: Nullary Word Given;

    // Memory

    /// Loads a value.
    Load load: Load Data Given READS TRAPS;
    /// Loads 8 bits for each lane, and extends them with zeros.
    Uload8 uload8: Load Int Given READS TRAPS;
    /// Loads 8 bits for each lane, and extends their sign.
    Sload8 sload8: Load Int Given READS TRAPS;
    /// Loads 16 bits for each lane, and extends them with zeros.
    Uload16 uload16: Load Int Given READS TRAPS;
    /// Loads 16 bits for each lane, and extends their sign.
    Sload16 sload16: Load Int Given READS TRAPS;
    /// Loads 32 bits for each lane, and extends them with zeros.
    Uload32 uload32: Load Int Given READS TRAPS;
    /// Loads 32 bits for each lane, and extends their sign.
    Sload32 sload32: Load Int Given READS TRAPS;
    /// Loads the vector-aligned line that holds the addressed byte. Some byte of the line must
    /// be accessible; those that are not read as unspecified values.
    LoadLine load_line: Load Vector Given READS TRAPS;
    /// Loads two vectors whose lanes alternate in memory.
    Load2 load2: LoadMany Vector Given READS TRAPS;
    /// Loads four vectors whose lanes alternate in memory.
    Load4 load4: LoadMany Vector Given READS TRAPS;
    /// Stores a value.
    Store store: Store Data Void WRITES TRAPS;
    /// Stores the low 8 bits of each lane.
    Istore8 istore8: Store Int Void WRITES TRAPS;
    /// Stores the low 16 bits of each lane.
    Istore16 istore16: Store Int Void WRITES TRAPS;
    /// Stores the low 32 bits of each lane.
    Istore32 istore32: Store Int Void WRITES TRAPS;
    /// Stores two vectors so that their lanes alternate in memory.
    Store2 store2: StoreMany Vector Void WRITES TRAPS;
    /// Stores four vectors so that their lanes alternate in memory.
    Store4 store4: StoreMany Vector Void WRITES TRAPS;
    /// Loads each lane from the array at `base`, at the unsigned index in the same lane of `indices`.
    Gather gather: Gather Vector Given READS TRAPS;
    /// As `gather` from an array of bytes, extending them with zeros.
    Gather8 gather8: Gather IntVector Given READS TRAPS;
    /// As `gather` from an array of 16-bit numbers, extending them with zeros.
    Gather16 gather16: Gather IntVector Given READS TRAPS;
    /// Stores the lanes, in order, where `gather` would load them from.
    Scatter scatter: Scatter Vector Void WRITES TRAPS;
    /// As `scatter`, of the low 8 bits of each lane.
    Scatter8 scatter8: Scatter IntVector Void WRITES TRAPS;
    /// As `scatter`, of the low 16 bits of each lane.
    Scatter16 scatter16: Scatter IntVector Void WRITES TRAPS;
    /// Copies `z` bytes from `y` to `x`. The ranges are the same or do not overlap.
    Memcpy memcpy: Sink3 Word Void READS WRITES TRAPS;
    /// Copies `z` bytes from `y` to `x`. The ranges may overlap.
    Memmove memmove: Sink3 Word Void READS WRITES TRAPS;
    /// Sets `z` bytes at `x` to the low byte of `y`.
    Memset memset: Sink3 Word Void WRITES TRAPS;
    /// Starts alias domain `n` afresh. No access moves across it, and it emits no code.
    AliasDomain alias_domain: Marker Any Void READS WRITES;
    /// Loads from an aligned address, sequentially consistent.
    AtomicLoad atomic_load: AtomicLoad ScalarInt Given READS WRITES TRAPS;
    /// Stores to an aligned address, sequentially consistent.
    AtomicStore atomic_store: AtomicStore ScalarInt Void READS WRITES TRAPS;
    /// Combines memory with `x` in one step, and gives the old value.
    AtomicRmw atomic_rmw: AtomicRmw ScalarInt Given READS WRITES TRAPS;
    /// Stores `x` if memory holds `expected`, in one step, and gives the old value.
    AtomicCas atomic_cas: AtomicCas ScalarInt Given READS WRITES TRAPS;
    /// Orders all memory accesses before it with all after it.
    Fence fence: Effect Any Void READS WRITES;

    // Integer arithmetic

    /// `x + y`, wrapping.
    Iadd iadd: Binary Int Same COMMUTATIVE;
    /// `x - y`, wrapping.
    Isub isub: Binary Int Same;
    /// `-x`, wrapping.
    Ineg ineg: Unary Int Same;
    /// The absolute value, wrapping.
    Iabs iabs: Unary Int Same;
    /// `x * y`, wrapping.
    Imul imul: Binary Int Same COMMUTATIVE;
    /// The upper half of the unsigned product.
    Umulhi umulhi: Binary Int Same COMMUTATIVE;
    /// The upper half of the signed product.
    Smulhi smulhi: Binary Int Same COMMUTATIVE;
    /// Unsigned division. Traps if `y` is zero.
    Udiv udiv: Binary ScalarInt Same TRAPS;
    /// Signed division, toward zero. Traps if `y` is zero or the quotient does not fit.
    Sdiv sdiv: Binary ScalarInt Same TRAPS;
    /// Unsigned remainder. Traps if `y` is zero.
    Urem urem: Binary ScalarInt Same TRAPS;
    /// Signed remainder, with the sign of `x`. Traps if `y` is zero.
    Srem srem: Binary ScalarInt Same TRAPS;
    /// The signed minimum.
    Smin smin: Binary Int Same COMMUTATIVE;
    /// The signed maximum.
    Smax smax: Binary Int Same COMMUTATIVE;
    /// The unsigned minimum.
    Umin umin: Binary Int Same COMMUTATIVE;
    /// The unsigned maximum.
    Umax umax: Binary Int Same COMMUTATIVE;
    /// Signed addition, saturating.
    SaddSat sadd_sat: Binary Int Same COMMUTATIVE;
    /// Unsigned addition, saturating.
    UaddSat uadd_sat: Binary Int Same COMMUTATIVE;
    /// Signed subtraction, saturating.
    SsubSat ssub_sat: Binary Int Same;
    /// Unsigned subtraction, saturating.
    UsubSat usub_sat: Binary Int Same;
    /// `(x + y + 1) >> 1`, unsigned and without overflow.
    AvgRound avg_round: Binary Int Same COMMUTATIVE;
    /// `(x + y + 1) >> 1`, signed and without overflow.
    SavgRound savg_round: Binary Int Same COMMUTATIVE;
    /// `(x + y) >> 1`, unsigned and without overflow.
    UavgFloor uavg_floor: Binary Int Same COMMUTATIVE;
    /// `(x + y) >> 1`, signed and without overflow.
    SavgFloor savg_floor: Binary Int Same COMMUTATIVE;
    /// The distance between unsigned numbers.
    Uabd uabd: Binary Int Same COMMUTATIVE;
    /// The distance between signed numbers, as an unsigned one.
    Sabd sabd: Binary Int Same COMMUTATIVE;
    /// The fixed-point product `x * y >> (bits - 1)`, rounded half up and saturated.
    SqmulRoundSat sqmul_round_sat: Binary Int Same COMMUTATIVE;
    /// The fixed-point product `x * y >> (bits - 1)`, rounded down and saturated.
    SqmulSat sqmul_sat: Binary Int Same COMMUTATIVE;
    /// The sum, and whether it wrapped as an unsigned number.
    UaddOverflow uadd_overflow: BinaryPair ScalarInt Overflow COMMUTATIVE;
    /// The sum, and whether it wrapped as a signed number.
    SaddOverflow sadd_overflow: BinaryPair ScalarInt Overflow COMMUTATIVE;
    /// The difference, and whether it wrapped as an unsigned number.
    UsubOverflow usub_overflow: BinaryPair ScalarInt Overflow;
    /// The difference, and whether it wrapped as a signed number.
    SsubOverflow ssub_overflow: BinaryPair ScalarInt Overflow;
    /// The product, and whether it wrapped as an unsigned number.
    UmulOverflow umul_overflow: BinaryPair ScalarInt Overflow COMMUTATIVE;
    /// The product, and whether it wrapped as a signed number.
    SmulOverflow smul_overflow: BinaryPair ScalarInt Overflow COMMUTATIVE;
    /// The sum. Traps if it wraps as an unsigned number.
    UaddOverflowTrap uadd_overflow_trap: BinaryTrap ScalarInt Same TRAPS;

    // Bits

    /// Bitwise and.
    Band band: Binary Any Same COMMUTATIVE;
    /// Bitwise or.
    Bor bor: Binary Any Same COMMUTATIVE;
    /// Bitwise exclusive or.
    Bxor bxor: Binary Any Same COMMUTATIVE;
    /// Bitwise complement.
    Bnot bnot: Unary Any Same;
    /// The bits of `y` where `x` has ones, and those of `z` elsewhere.
    Bitselect bitselect: Ternary Data Same;
    /// Shifts left by `y` modulo the lane's width.
    Ishl ishl: Binary Int Shift;
    /// Shifts right by `y` modulo the lane's width, filling with zeros.
    Ushr ushr: Binary Int Shift;
    /// Shifts right by `y` modulo the lane's width, filling with the sign.
    Sshr sshr: Binary Int Shift;
    /// As `ushr`, plus the last bit shifted out.
    UshrRound ushr_round: Binary Int Shift;
    /// As `sshr`, plus the last bit shifted out.
    SshrRound sshr_round: Binary Int Shift;
    /// Rotates left.
    Rotl rotl: Binary Int Shift;
    /// Rotates right.
    Rotr rotr: Binary Int Shift;
    /// The number of leading zeros.
    Clz clz: Unary Int Same;
    /// The number of bits after the sign bit that equal it.
    Cls cls: Unary Int Same;
    /// The number of trailing zeros.
    Ctz ctz: Unary Int Same;
    /// The number of ones.
    Popcnt popcnt: Unary Int Same;
    /// Reverses the bits.
    Bitrev bitrev: Unary Int Same;
    /// Reverses the bytes.
    Bswap bswap: Unary Int Same;

    // Floating point

    /// `x + y`.
    Fadd fadd: Binary Float Same COMMUTATIVE;
    /// `x - y`.
    Fsub fsub: Binary Float Same;
    /// `x * y`.
    Fmul fmul: Binary Float Same COMMUTATIVE;
    /// `x / y`.
    Fdiv fdiv: Binary Float Same;
    /// `x * y + z`, rounded once.
    Fma fma: Ternary Float Same;
    /// The square root.
    Sqrt sqrt: Unary Float Same;
    /// Flips the sign bit.
    Fneg fneg: Unary Float Same;
    /// Clears the sign bit.
    Fabs fabs: Unary Float Same;
    /// `x` with the sign bit of `y`.
    Fcopysign fcopysign: Binary Float Same;
    /// The minimum, with -0 below +0; a NaN if either is one.
    Fmin fmin: Binary Float Same COMMUTATIVE;
    /// The maximum, with -0 below +0; a NaN if either is one.
    Fmax fmax: Binary Float Same COMMUTATIVE;
    /// Rounds up to an integer.
    Ceil ceil: Unary Float Same;
    /// Rounds down to an integer.
    Floor floor: Unary Float Same;
    /// Rounds toward zero to an integer.
    Trunc trunc: Unary Float Same;
    /// Rounds to the nearest integer, ties to even.
    Nearest nearest: Unary Float Same;

    // Comparison and selection

    /// Compares integers. True is 1 for scalars, and all ones in a vector's lane.
    Icmp icmp: IntCompare Int Compare;
    /// Compares floating-point numbers. True is 1 for scalars, and all ones in a vector's lane.
    Fcmp fcmp: FloatCompare Float Compare;
    /// `y` if the scalar `x` is not zero, else `z`.
    Select select: Ternary Any Select;
    /// All ones if `x` is not zero, else zero.
    Bmask bmask: Convert ScalarInt ToScalar;

    // Conversions

    /// Widens with zeros.
    Uextend uextend: Convert Int Extend;
    /// Widens with copies of the sign.
    Sextend sextend: Convert Int Extend;
    /// Keeps the low bits.
    Ireduce ireduce: Convert Int Reduce;
    /// The low and the high half.
    Isplit isplit: UnaryPair ScalarInt Split;
    /// The integer whose low half is `x` and whose high half is `y`.
    Iconcat iconcat: Binary ScalarInt Concat;
    /// The same little-endian bytes as another type.
    Bitcast bitcast: Convert Data Bitcast;
    /// Converts to a wider floating-point type.
    Fpromote fpromote: Convert Float Extend;
    /// Converts to a narrower floating-point type.
    Fdemote fdemote: Convert Float Reduce;
    /// Converts to a signed integer, toward zero. Traps on a NaN or if it does not fit.
    FcvtToSint fcvt_to_sint: Convert Float ToInt TRAPS;
    /// Converts to an unsigned integer, toward zero. Traps on a NaN or if it does not fit.
    FcvtToUint fcvt_to_uint: Convert Float ToInt TRAPS;
    /// Converts to a signed integer, toward zero and saturating. A NaN gives 0.
    FcvtToSintSat fcvt_to_sint_sat: Convert Float ToInt;
    /// Converts to an unsigned integer, toward zero and saturating. A NaN gives 0.
    FcvtToUintSat fcvt_to_uint_sat: Convert Float ToInt;
    /// Converts from a signed integer.
    FcvtFromSint fcvt_from_sint: Convert Int ToFloat;
    /// Converts from an unsigned integer.
    FcvtFromUint fcvt_from_uint: Convert Int ToFloat;

    // Moving lanes

    /// `x` in every lane.
    Splat splat: Convert Data Splat;
    /// `x` in lane 0, and zero in the others.
    ScalarToVector scalar_to_vector: Convert Data Splat;
    /// Lane `n` of `x`.
    Extractlane extractlane: UnaryImm Vector Lane;
    /// `x` with `y` in lane `n`.
    Insertlane insertlane: BinaryImm Vector InsertLane;
    /// Picks bytes by constant numbers: first come those of `x`, then those of `y`.
    Shuffle shuffle: Shuffle IntVector Same;
    /// Picks bytes of `x` by the numbers in `y`. A number past the end gives zero.
    Swizzle swizzle: Binary IntVector Same;
    /// The vector that starts `z` bytes, modulo its size, into `x` followed by `y`.
    Valign valign: Ternary Vector Align;
    /// The lanes in reverse order.
    Vreverse vreverse: Unary Vector Same;
    /// The even lanes of `x`, then those of `y`.
    VunzipEven vunzip_even: Binary Vector Same;
    /// The odd lanes of `x`, then those of `y`.
    VunzipOdd vunzip_odd: Binary Vector Same;
    /// The lanes of the low halves of `x` and `y`, alternating.
    VzipLow vzip_low: Binary Vector Same;
    /// The lanes of the high halves of `x` and `y`, alternating.
    VzipHigh vzip_high: Binary Vector Same;

    // Widening and narrowing in order

    /// The low half of the lanes, sign-extended.
    SwidenLow swiden_low: Unary IntVector Widen;
    /// The high half of the lanes, sign-extended.
    SwidenHigh swiden_high: Unary IntVector Widen;
    /// The low half of the lanes, zero-extended.
    UwidenLow uwiden_low: Unary IntVector Widen;
    /// The high half of the lanes, zero-extended.
    UwidenHigh uwiden_high: Unary IntVector Widen;
    /// The lanes of `x`, then of `y`, truncated.
    Inarrow inarrow: Binary IntVector Narrow;
    /// The signed lanes of `x`, then of `y`, saturated to signed ones.
    Snarrow snarrow: Binary IntVector Narrow;
    /// The signed lanes of `x`, then of `y`, saturated to unsigned ones.
    Unarrow unarrow: Binary IntVector Narrow;
    /// The unsigned lanes of `x`, then of `y`, saturated to unsigned ones.
    Uunarrow uunarrow: Binary IntVector Narrow;
    /// The low half of the lanes, converted to `f64`.
    FvpromoteLow fvpromote_low: Unary FloatVector Widen;
    /// The lanes converted to `f32`, then as many zeros.
    Fvdemote fvdemote: Unary FloatVector Narrow;

    // Widening and narrowing by even and odd lanes, which needs no shuffle on any target

    /// The even lanes, sign-extended.
    SwidenEven swiden_even: Unary IntVector Widen;
    /// The odd lanes, sign-extended.
    SwidenOdd swiden_odd: Unary IntVector Widen;
    /// The even lanes, zero-extended.
    UwidenEven uwiden_even: Unary IntVector Widen;
    /// The odd lanes, zero-extended.
    UwidenOdd uwiden_odd: Unary IntVector Widen;
    /// The whole signed products of the even lanes.
    SmulEven smul_even: Binary IntVector Widen COMMUTATIVE;
    /// The whole signed products of the odd lanes.
    SmulOdd smul_odd: Binary IntVector Widen COMMUTATIVE;
    /// The whole unsigned products of the even lanes.
    UmulEven umul_even: Binary IntVector Widen COMMUTATIVE;
    /// The whole unsigned products of the odd lanes.
    UmulOdd umul_odd: Binary IntVector Widen COMMUTATIVE;
    /// As `inarrow`, with `x` going to the even lanes and `y` to the odd ones.
    InarrowZip inarrow_zip: Binary IntVector Narrow;
    /// As `snarrow`, with `x` going to the even lanes and `y` to the odd ones.
    SnarrowZip snarrow_zip: Binary IntVector Narrow;
    /// As `unarrow`, with `x` going to the even lanes and `y` to the odd ones.
    UnarrowZip unarrow_zip: Binary IntVector Narrow;
    /// As `uunarrow`, with `x` going to the even lanes and `y` to the odd ones.
    UunarrowZip uunarrow_zip: Binary IntVector Narrow;

    // Sums across lanes. Each lane of the accumulator `x`, which may be a scalar, takes an equal run of lanes.

    /// `x` plus the sums of adjacent signed products of `y` and `z`.
    Sdot sdot: Ternary IntVector Accumulate COMMUTATIVE;
    /// `x` plus the sums of adjacent unsigned products of `y` and `z`.
    Udot udot: Ternary IntVector Accumulate COMMUTATIVE;
    /// `x` plus the sums of adjacent products of unsigned `y` and signed `z`.
    Usdot usdot: Ternary IntVector Accumulate;
    /// `x` plus the sums of adjacent distances between unsigned `y` and `z`.
    Usad usad: Ternary IntVector Accumulate COMMUTATIVE;
    /// `x` plus the sums of adjacent distances between signed `y` and `z`.
    Ssad ssad: Ternary IntVector Accumulate COMMUTATIVE;
    /// `x` plus the sums of adjacent signed lanes of `y`.
    Ssum ssum: Binary IntVector Accumulate;
    /// `x` plus the sums of adjacent unsigned lanes of `y`.
    Usum usum: Binary IntVector Accumulate;
    /// The sums of adjacent pairs of lanes of `x`, then of `y`.
    IaddPairwise iadd_pairwise: Binary IntVector Same;

    // Reductions

    /// The wrapping sum of the lanes.
    ReduceIadd reduce_iadd: Unary IntVector Lane;
    /// The signed minimum of the lanes.
    ReduceSmin reduce_smin: Unary IntVector Lane;
    /// The signed maximum of the lanes.
    ReduceSmax reduce_smax: Unary IntVector Lane;
    /// The unsigned minimum of the lanes.
    ReduceUmin reduce_umin: Unary IntVector Lane;
    /// The unsigned maximum of the lanes.
    ReduceUmax reduce_umax: Unary IntVector Lane;
    /// 1 if some lane is not zero, else 0.
    VanyTrue vany_true: Unary VectorOrMask Test;
    /// 1 if no lane is zero, else 0.
    VallTrue vall_true: Unary VectorOrMask Test;
    /// The top bit of each lane, with lane 0 in bit 0.
    VhighBits vhigh_bits: Convert Vector ToScalar;

    // Masks

    /// The mask of the lanes where an integer comparison holds.
    MaskIcmp mask_icmp: IntCompare IntVector MaskCompare;
    /// The mask of the lanes where a floating-point comparison holds.
    MaskFcmp mask_fcmp: FloatCompare FloatVector MaskCompare;
    /// The mask of the lanes whose number is below the unsigned `x`.
    ActiveLanes active_lanes: Convert Word ToMask;
    /// The mask that selects the same bytes, in narrower lanes.
    MaskCast mask_cast: Convert Mask Bitcast;
    /// All ones in the lanes that are on, and zero in the others.
    MaskToVector mask_to_vector: Unary Mask AsInt;
    /// The lanes of `y` where the mask `x` is on, and those of `z` elsewhere.
    Vselect vselect: Ternary Vector MaskSelect;

    // For language runtimes

    /// The value of the reserved context register.
    GetPinnedReg get_pinned_reg: Nullary Word Given READS;
    /// Sets the reserved context register.
    SetPinnedReg set_pinned_reg: Sink Word Void WRITES;
    /// The stack pointer, below the function's frame.
    GetStackPointer get_stack_pointer: Nullary Word Given READS;
    /// Calls the function at `x` with the argument `z`, and gives its `i32` result; or, if
    /// `unwind` is given `y` before it returns, that instruction's value. `y` is 16 aligned bytes.
    CallCatching call_catching: Ternary Word Same CALLS READS WRITES;
    /// Abandons every call since the `call_catching` that was given `x`, which then gives `y`.
    Unwind unwind: Sink2 Word Void TERMINATOR READS WRITES;
    /// Asks the host for service `x` with three arguments: a Linux system call, or on Cortex-M
    /// a semihosting operation whose parameter is `y`.
    SystemCall system_call: Quaternary Word Same CALLS READS WRITES;
    /// Completes all earlier stores, and discards instructions that were already fetched.
    SyncCode sync_code: Effect Any Void READS WRITES;
}
