;; The C library finds a remainder one bit at a time. Hashes and generators of random
;; numbers take it of positive whole numbers, for which there is an instruction.
(prologue $fmod (param $x f64) (param $y f64)
  (if (i32.and (call $isCount $x) (call $isCount $y)) (then
    (return (f64.convert_i64_s (i64.rem_s (i64.trunc_sat_f64_s $x) (i64.trunc_sat_f64_s $y)))))))

;; isCount reports whether a number is whole, and from 1 to 2^53.
(func $isCount (param $number f64) (result i32)
  (local $whole i64)
  (local.set $whole (i64.trunc_sat_f64_s $number))
  (i32.and
    (f64.eq $number (f64.convert_i64_s $whole))
    (i64.le_u (i64.sub $whole (i64.const 1)) (i64.const 0x1fffffffffffff))))
