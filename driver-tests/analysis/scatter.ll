; do out[where[i]] = 0; while (++i < *length);
define void @scatter(ptr %out, ptr %where, ptr %length) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %slot = getelementptr i64, ptr %where, i64 %i
  %index = load i64, ptr %slot
  %byte = getelementptr i8, ptr %out, i64 %index
  store i8 0, ptr %byte
  %n = load i64, ptr %length
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

;; loop %loop in scatter
;;   refused    the range of an access is not known on entry
;;   culprit    store %byte
