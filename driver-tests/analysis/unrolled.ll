; Four copies of out[i] = in[i], with no loop left.
define void @unrolled(ptr %out, ptr %in) {
entry:
  %from0 = getelementptr i32, ptr %in, i64 0
  %value0 = load i32, ptr %from0
  %to0 = getelementptr i32, ptr %out, i64 0
  store i32 %value0, ptr %to0
  %from1 = getelementptr i32, ptr %in, i64 1
  %value1 = load i32, ptr %from1
  %to1 = getelementptr i32, ptr %out, i64 1
  store i32 %value1, ptr %to1
  %from2 = getelementptr i32, ptr %in, i64 2
  %value2 = load i32, ptr %from2
  %to2 = getelementptr i32, ptr %out, i64 2
  store i32 %value2, ptr %to2
  %from3 = getelementptr i32, ptr %in, i64 3
  %value3 = load i32, ptr %from3
  %to3 = getelementptr i32, ptr %out, i64 3
  store i32 %value3, ptr %to3
  ret void
}

;; run from load %from0 to store %to3 in unrolled
;;   test       14 <u %out - %in - 1  ; load %from1 misses store %to0
;;   sink       store %to0, store %to1, store %to2, store %to3
