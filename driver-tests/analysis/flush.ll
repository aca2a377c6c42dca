; do { if (w->at == w->end) flush(w); *w->at++ = 0; } while (++i < n);
define void @fill(ptr %w, i64 %n) {
entry:
  %field = getelementptr i8, ptr %w, i64 8
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %put ]
  %old = load ptr, ptr %w
  %end = load ptr, ptr %field
  %is_full = icmp eq ptr %old, %end
  br i1 %is_full, label %full, label %put
full:
  call void @flush(ptr %w)
  br label %put
put:
  %at = load ptr, ptr %w
  %after = getelementptr i8, ptr %at, i64 1
  store ptr %after, ptr %w
  store i8 0, ptr %at
  %next = add i64 %i, 1
  %more = icmp ne i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}

declare void @flush(ptr)

;; loop %loop in fill
;;   read       [%w]
;;   read       [%w + 8]
;;   let        t1 = umin(umin(1099511627776, [%w + 8] - [%w]), %n - entering(%i))
;;   test       umax(t1, 1) + 14 <u %w + 15 - [%w]  ; load %w misses store %at
;;   rare       %full
;;   promote    [%w]
;;   hoist      [%w + 8]
;;   vectorise  %put
;;   decide     %loop
;;   run        t1
