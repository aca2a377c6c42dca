; do (*out)[i] = 0; while (++i < *length);
define void @bound_and_base(ptr %out, ptr %length) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %data = load ptr, ptr %out
  %byte = getelementptr i8, ptr %data, i64 %i
  store i8 0, ptr %byte
  %n = load i64, ptr %length
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

;; loop %loop in bound_and_base
;;   read       [%out]
;;   read       [%length]
;;   test       [%length] - 1 <=u 1099511627776
;;   test       [%length] + 6 <u %out + 7 - [%out]  ; load %out misses store %byte
;;   test       [%length] + 6 <u %length + 7 - [%out]  ; load %length misses store %byte
;;   hoist      [%out]
;;   hoist      [%length]
;;   vectorise  %loop
