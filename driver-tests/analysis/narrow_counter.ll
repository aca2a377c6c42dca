; unsigned char i = 0; do out[i] = 0; while ((i += 3) < *length);
define void @narrow_counter(ptr %out, ptr %length) {
entry:
  br label %loop
loop:
  %i = phi i8 [ 0, %entry ], [ %next, %loop ]
  %index = zext i8 %i to i64
  %byte = getelementptr i8, ptr %out, i64 %index
  store i8 0, ptr %byte
  %next = add i8 %i, 3
  %n = load i8, ptr %length
  %more = icmp ult i8 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

;; loop %loop in narrow_counter
;;   read       [%length]
;;   test       [%length] <=u -3
;;   test       255 <u %length - %out  ; load %length misses store %byte
;;   hoist      [%length]
;;   vectorise  %loop
;;   let        t1 = zext64((3 <=u [%length]) ? [%length] - 3 : 0) + 2
;;   count      %loop repeats (3 <=u [%length]) ? udiv(t1, 3) : 0
