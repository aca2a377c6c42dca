; do out[i] = in[i]; while (++i != n);
define void @in_place(ptr %out, ptr %in, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr i8, ptr %in, i64 %i
  %byte = load i8, ptr %from
  %to = getelementptr i8, ptr %out, i64 %i
  store i8 %byte, ptr %to
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

;; loop %loop in in_place
;;   test       %n - 1 <=u 1099511627776
;;   test       or(%out == %in, 2*%n - 2 <u %n + %out - %in - 1)
;;   test       %out == %in
;;   vectorise  %loop
;;   assume     that iterations are independent
;;   only       with a profile
