; One of most things that the reader takes.
target triple = "thumbv7em-unknown-none-eabihf"

%pair = type { i8, %inner }
%inner = type <{ i24, [2 x ptr] }>

@text = private constant [3 x i8] c"a\0A\\", align 1
@"my pair" = global %pair { i8 -1, %inner <{ i24 5, [2 x ptr] [ptr @scale, ptr getelementptr (i8, ptr @text, i32 2)] }> }
@elsewhere = external global i32
@other_name = alias void (), ptr @scale

declare i32 @print(ptr, ...) #0

define void @scale(ptr noalias %x, i32 %n) #0 {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %p = getelementptr inbounds float, ptr %x, i32 %i
  %old = load float, ptr %p, align 4
  %new = fmul fast float %old, 2.500000e+00
  store float %new, ptr %p, align 4
  %next = add nuw nsw i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done, !prof !0, !llvm.loop !1
done:
  ret void
}

define { i128, i1 } @wide(i128 %0, i24 signext %1, ptr byval(%pair) align 4 %2) {
  %4 = sext i24 %1 to i128
  %5 = sdiv i128 %0, %4
  %6 = sitofp i128 %5 to double
  %7 = call i128 @llvm.fptosi.sat.i128.f64(double %6)
  %8 = load %pair, ptr %2, align 4
  %9 = extractvalue %pair %8, 1, 0
  switch i24 %9, label %10 [
    i24 1, label %12
    i24 2, label %12
    i24 3, label %10
    i24 -1, label %10
  ]
10:
  %11 = call i32 (ptr, ...) @print(ptr @text, double %6, i64 ptrtoint (ptr @elsewhere to i64))
  unreachable
12:
  %13 = call { i128, i1 } @llvm.smul.with.overflow.i128(i128 %7, i128 170141183460469231731687303715884105727)
  ret { i128, i1 } %13
}

define i32 @vectors(<4 x i32> %v, ptr %p, i32 %lane) {
  %slot = alloca [4 x i32], align 8
  call void @llvm.memcpy.p0.p0.i32(ptr align 8 %slot, ptr align 4 %p, i32 16, i1 false)
  %low = icmp ult <4 x i32> %v, splat (i32 9)
  %loaded = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr %slot, i32 4, <4 x i1> %low, <4 x i32> %v)
  %mixed = shufflevector <4 x i32> %loaded, <4 x i32> poison, <4 x i32> <i32 3, i32 poison, i32 1, i32 0>
  %set = insertelement <4 x i32> %mixed, i32 7, i32 %lane
  %bits = bitcast <4 x i32> %set to i128
  %turned = call i128 @llvm.fshl.i128(i128 %bits, i128 1, i128 %bits)
  %short = trunc i128 %turned to i32
  %sum = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %set)
  %swap = cmpxchg ptr %p, i32 %sum, i32 %short seq_cst monotonic, align 4
  %seen = extractvalue { i32, i1 } %swap, 0
  ret i32 %seen
}

attributes #0 = { noinline nounwind }

!0 = !{!"branch_weights", i32 3, i32 1}
!1 = distinct !{!1, !2, !3}
!2 = !{!"llvm.loop.vectorize.enable", i1 true}
!3 = !{!"llvm.loop.unroll.disable"}
