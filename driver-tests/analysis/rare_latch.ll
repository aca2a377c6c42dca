; for (i = 0;; i++) { while (w->at == w->end) { if (flush(w)) return; i += 2; } *w->at++ = i; }
; The rare path has a back edge of its own.
declare i1 @flush(ptr)
define void @fill(ptr %w, ptr %in) {
entry:
  %endp = getelementptr i8, ptr %w, i64 8
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %put ], [ %skip, %rare ]
  %at = load ptr, ptr %w
  %end = load ptr, ptr %endp
  %full = icmp eq ptr %at, %end
  br i1 %full, label %rare, label %put
rare:
  %stop = call i1 @flush(ptr %w)
  %skip = add i64 %i, 2
  br i1 %stop, label %done, label %loop
put:
  %after = getelementptr i8, ptr %at, i64 1
  store ptr %after, ptr %w
  %b = trunc i64 %i to i8
  store i8 %b, ptr %at
  %next = add i64 %i, 1
  br label %loop
done:
  ret void
}
;; loop %loop in fill
;;   read       [%w]
;;   read       [%w + 8]
;;   let        t1 = umax(umin(1099511627776, [%w + 8] - [%w]), 1) + 14
;;   test       t1 <u %w + 15 - [%w]  ; load %w misses store %at
;;   rare       %rare
;;   promote    [%w]
;;   hoist      [%w + 8]
;;   vectorise  %put
;;   decide     %loop
;;   run        umin(1099511627776, [%w + 8] - [%w])
