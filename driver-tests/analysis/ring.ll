; do ring[i & *mask] = 0; while (++i < n);
define void @ring(ptr %ring, ptr %mask, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %bits = load i64, ptr %mask
  %index = and i64 %i, %bits
  %byte = getelementptr i8, ptr %ring, i64 %index
  store i8 0, ptr %byte
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

;; loop %loop in ring
;;   read       [%mask]
;;   test       [%mask] <=u 1099511627776
;;   test       smax([%mask], 0) + 7 <u %mask + 7 - %ring  ; load %mask misses store %byte
;;   hoist      [%mask]
;;   vectorise  %loop
;;   let        t1 = and(and([%mask], [%mask] + 1) == 0, %n - 1 <=u [%mask] - and(0, [%mask]))
;;   fork       and(t1, %n - 1 <=u 1099511627776)
;;   unmask     %index
