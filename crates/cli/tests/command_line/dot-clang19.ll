; ModuleID = 'dot.c'
source_filename = "dot.c"
target datalayout = "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"
target triple = "thumbv8.1m.main-unknown-none-eabihf"

; Function Attrs: nofree norecurse nosync nounwind memory(argmem: read)
define dso_local i32 @dot(ptr noalias nocapture noundef readonly %0, ptr noalias nocapture noundef readonly %1, i32 noundef %2) local_unnamed_addr #0 !dbg !9 {
    #dbg_value(ptr %0, !18, !DIExpression(), !24)
    #dbg_value(ptr %1, !19, !DIExpression(), !24)
    #dbg_value(i32 %2, !20, !DIExpression(), !24)
    #dbg_value(i32 0, !21, !DIExpression(), !24)
    #dbg_value(i32 0, !22, !DIExpression(), !25)
  %4 = icmp sgt i32 %2, 0, !dbg !26
  br i1 %4, label %7, label %5, !dbg !28

5:                                                ; preds = %7, %3
  %6 = phi i32 [ 0, %3 ], [ %17, %7 ], !dbg !24
  ret i32 %6, !dbg !29

7:                                                ; preds = %3, %7
  %8 = phi i32 [ %18, %7 ], [ 0, %3 ]
  %9 = phi i32 [ %17, %7 ], [ 0, %3 ]
    #dbg_value(i32 %8, !22, !DIExpression(), !25)
    #dbg_value(i32 %9, !21, !DIExpression(), !24)
  %10 = getelementptr inbounds i8, ptr %0, i32 %8, !dbg !30
  %11 = load i8, ptr %10, align 1, !dbg !30, !tbaa !31
  %12 = sext i8 %11 to i32, !dbg !30
  %13 = getelementptr inbounds i8, ptr %1, i32 %8, !dbg !34
  %14 = load i8, ptr %13, align 1, !dbg !34, !tbaa !31
  %15 = sext i8 %14 to i32, !dbg !34
  %16 = mul nsw i32 %15, %12, !dbg !35
  %17 = add nsw i32 %16, %9, !dbg !36
    #dbg_value(i32 %17, !21, !DIExpression(), !24)
  %18 = add nuw nsw i32 %8, 1, !dbg !37
    #dbg_value(i32 %18, !22, !DIExpression(), !25)
  %19 = icmp eq i32 %18, %2, !dbg !26
  br i1 %19, label %5, label %7, !dbg !28, !llvm.loop !38
}

attributes #0 = { nofree norecurse nosync nounwind memory(argmem: read) "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="cortex-m55" "target-features"="+armv8.1-m.main,+dsp,+fp-armv8d16,+fp-armv8d16sp,+fp16,+fp64,+fullfp16,+hwdiv,+lob,+mve,+mve.fp,+ras,+thumb-mode,+vfp2,+vfp2sp,+vfp3d16,+vfp3d16sp,+vfp4d16,+vfp4d16sp,-aes,-bf16,-cdecp0,-cdecp1,-cdecp2,-cdecp3,-cdecp4,-cdecp5,-cdecp6,-cdecp7,-crc,-crypto,-d32,-dotprod,-fp-armv8,-fp-armv8sp,-fp16fml,-hwdiv-arm,-i8mm,-neon,-pacbti,-sb,-sha2,-vfp3,-vfp3sp,-vfp4,-vfp4sp" }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3, !4, !5, !6, !7}
!llvm.ident = !{!8}

!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, producer: "Debian clang version 19.1.7 (3~deb12u1)", isOptimized: true, runtimeVersion: 0, emissionKind: FullDebug, splitDebugInlining: false, nameTableKind: None)
!1 = !DIFile(filename: "dot.c", directory: ".", checksumkind: CSK_MD5, checksum: "90bc1375c1c6eb04c4c8e08e82b0003e")
!2 = !{i32 7, !"Dwarf Version", i32 5}
!3 = !{i32 2, !"Debug Info Version", i32 3}
!4 = !{i32 1, !"wchar_size", i32 4}
!5 = !{i32 1, !"min_enum_size", i32 4}
!6 = !{i32 7, !"frame-pointer", i32 2}
!7 = !{i32 7, !"debug-info-assignment-tracking", i1 true}
!8 = !{!"Debian clang version 19.1.7 (3~deb12u1)"}
!9 = distinct !DISubprogram(name: "dot", scope: !1, file: !1, line: 4, type: !10, scopeLine: 4, flags: DIFlagPrototyped | DIFlagAllCallsDescribed, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0, retainedNodes: !17)
!10 = !DISubroutineType(types: !11)
!11 = !{!12, !13, !13, !12}
!12 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!13 = !DIDerivedType(tag: DW_TAG_restrict_type, baseType: !14)
!14 = !DIDerivedType(tag: DW_TAG_pointer_type, baseType: !15, size: 32)
!15 = !DIDerivedType(tag: DW_TAG_const_type, baseType: !16)
!16 = !DIBasicType(name: "signed char", size: 8, encoding: DW_ATE_signed_char)
!17 = !{!18, !19, !20, !21, !22}
!18 = !DILocalVariable(name: "a", arg: 1, scope: !9, file: !1, line: 4, type: !13)
!19 = !DILocalVariable(name: "b", arg: 2, scope: !9, file: !1, line: 4, type: !13)
!20 = !DILocalVariable(name: "n", arg: 3, scope: !9, file: !1, line: 4, type: !12)
!21 = !DILocalVariable(name: "sum", scope: !9, file: !1, line: 5, type: !12)
!22 = !DILocalVariable(name: "i", scope: !23, file: !1, line: 6, type: !12)
!23 = distinct !DILexicalBlock(scope: !9, file: !1, line: 6, column: 5)
!24 = !DILocation(line: 0, scope: !9)
!25 = !DILocation(line: 0, scope: !23)
!26 = !DILocation(line: 6, column: 23, scope: !27)
!27 = distinct !DILexicalBlock(scope: !23, file: !1, line: 6, column: 5)
!28 = !DILocation(line: 6, column: 5, scope: !23)
!29 = !DILocation(line: 7, column: 5, scope: !9)
!30 = !DILocation(line: 6, column: 40, scope: !27)
!31 = !{!32, !32, i64 0}
!32 = !{!"omnipotent char", !33, i64 0}
!33 = !{!"Simple C/C++ TBAA"}
!34 = !DILocation(line: 6, column: 47, scope: !27)
!35 = !DILocation(line: 6, column: 45, scope: !27)
!36 = !DILocation(line: 6, column: 37, scope: !27)
!37 = !DILocation(line: 6, column: 29, scope: !27)
!38 = distinct !{!38, !28, !39, !40, !41}
!39 = !DILocation(line: 6, column: 50, scope: !23)
!40 = !{!"llvm.loop.mustprogress"}
!41 = !{!"llvm.loop.unroll.disable"}
