; The store to `marks` may change `*table`, so it is tested before the guard follows that pointer.
define void @staged(ptr %marks, ptr %table, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %mark = getelementptr i8, ptr %marks, i64 %i
  store i8 1, ptr %mark
  %rows = load ptr, ptr %table
  %row = load ptr, ptr %rows
  %byte = getelementptr i8, ptr %row, i64 %i
  store i8 0, ptr %byte
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

;; loop %loop in staged
;;   read       [%table]
;;   test       7 <u %table + 7 - %marks
;;   read       [[%table]]
;;   test       %n - 1 <=u 1099511627776
;;   test       %n + 6 <u %table + 7 - %marks  ; load %table misses store %mark
;;   test       %n + 6 <u %table + 7 - [[%table]]  ; load %table misses store %byte
;;   test       %n + 6 <u [%table] + 7 - %marks  ; load %rows misses store %mark
;;   test       %n + 6 <u [%table] + 7 - [[%table]]  ; load %rows misses store %byte
;;   hoist      [%table]
;;   hoist      [[%table]]
;;   vectorise  %loop
