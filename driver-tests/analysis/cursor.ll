; do *(*cursor)++ = 0; while (++i < n);
define void @cursor(ptr %cursor, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = load ptr, ptr %cursor
  %after = getelementptr i8, ptr %at, i64 1
  store ptr %after, ptr %cursor
  store i8 0, ptr %at
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

;; loop %loop in cursor
;;   read       [%cursor]
;;   test       %n - 1 <=u 1099511627776
;;   test       %n + 6 <u %cursor + 7 - [%cursor]  ; load %cursor misses store %at
;;   promote    [%cursor]
;;   vectorise  %loop
