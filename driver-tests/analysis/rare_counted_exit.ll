; for (unsigned i = 0;;) { w->at[i] = 1; if ((i += step) > w->n) { if (flush(w)) return; i = 0; } }
; The only exit is rare, and the copy takes it by a counter of its own.
declare i1 @flush(ptr)
define void @mark(ptr %w, i32 %step) {
entry:
  %np = getelementptr i8, ptr %w, i64 8
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %latch ]
  %at = load ptr, ptr %w
  %x = zext i32 %i to i64
  %p = getelementptr i8, ptr %at, i64 %x
  store i8 1, ptr %p
  %next = add i32 %i, %step
  %n = load i32, ptr %np
  %full = icmp ugt i32 %next, %n
  br i1 %full, label %rare, label %latch
rare:
  %stop = call i1 @flush(ptr %w)
  br i1 %stop, label %done, label %latch
latch:
  %j = phi i32 [ 0, %rare ], [ %next, %loop ]
  br label %loop
done:
  ret void
}
;; loop %loop in mark
;;   read       [%w]
;;   read       [%w + 8]
;;   test       sext64(%step) - 1 <=u 536870911
;;   test       [%w + 8] <=u -%step - 1
;;   let        t1 = (%step + entering(%i) <=u [%w + 8]) ? [%w + 8] - %step - entering(%i) : 0
;;   let        t2 = udiv(zext64(t1) + smax(sext64(%step), 1), smax(sext64(%step), 1))
;;   test       t2 <=u 536870912
;;   test       sext64(%step) + 536870912 <=u 1073741824
;;   let        t3 = entering(%i) + trunc32(mul(smin(sext64(%step), 0), t2))
;;   let        t4 = mul(smax(sext64(%step), 0), t2) + zext64(t3) - mul(smin(sext64(%step), 0), t2)
;;   test       t4 <=s 4294967295
;;   let        t5 = mul(smax(sext64(%step), 0), t2) + 11 - mul(smin(sext64(%step), 0), t2)
;;   test       t5 <u %w + 11 - [%w] - zext64(t3)  ; load %w misses store %p
;;   rare       %rare
;;   hoist      [%w]
;;   hoist      [%w + 8]
;;   count      %loop repeats (%step + entering(%i) <=u [%w + 8]) ? t2 : 0
