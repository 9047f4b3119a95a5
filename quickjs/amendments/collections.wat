;; Maps, sets and arrays.

;; The hash of a Map's key picks its bucket by the low bits, which are zero for every
;; small whole number and every address. A set of a thousand ids was one list.
(define $goldenRatio -0x61c8864680b583eb)

(prologue $map_hash_key (param $key i64)
  (if (call $hasTag $key $tagInt) (then ;; the same key as the double that equals it
    (local.set $key (i64.sub (i64.reinterpret_f64 (f64.convert_i32_s (i32.wrap_i64 $key))) (i64.const $doubleOffset)))))
  (if (i32.or (call $isDouble $key) (call $hasTag $key $tagObject)) (then
    (return (i32.wrap_i64 (i64.shr_u
      (i64.mul (i64.xor $key (i64.shr_u $key (i64.const 32))) (i64.const $goldenRatio))
      (i64.const 32)))))))

;; splice and unshift move elements one at a time, from the far end when making room.
;; If they need room for two, that leaves a hole, and the array is slow from then on.
(define $mostArguments 65536)

(prologue $JS_CopySubArray (param $ctx i32) (param $array i64) (param $to i64) (param $from i64) (param $count i64)
  (block $unusual
    (br_if $unusual (i64.le_s $count (i64.const 0)))
    (br_if $unusual (i64.le_s (i64.add $from (i64.const $mostArguments)) $to))
    (br_if $unusual (i32.eqz (call $holdsDensely $array (i64.add $from $count))))
    (br_if $unusual (i32.eqz (call $lengthen $ctx $array (i32.wrap_i64 (i64.add $to $count)))))
    (call $moveElements $ctx (i32.load offset=$arrayValues (i32.wrap_i64 $array))
      (i32.wrap_i64 $to) (i32.wrap_i64 $from) (i32.wrap_i64 $count))
    (return 0)))

;; holdsDensely reports whether a value is an array with no holes, and at least so many elements.
(func $holdsDensely (param $array i64) (param $least i64) (result i32)
  (local $object i32) (local $count i64)
  (if (i32.eqz (call $isOfClass $array $classArray)) (then (return 0)))
  (local.set $object (i32.wrap_i64 $array))
  (if (i32.eqz (i32.and (i32.load8_u offset=$objectFlags $object) $flagFastArray)) (then (return 0)))
  (local.set $count (i64.extend_i32_u (i32.load offset=$arrayCount $object)))
  (i32.and (i64.le_u $least $count) (i64.eq $count (i64.load (i32.load offset=$objectValues $object))))) ;; its length

;; lengthen reports whether a dense array could be given at least so many elements.
(func $lengthen (param $ctx i32) (param $array i64) (param $least i32) (result i32)
  (local $count i32)
  (loop $next
    (local.set $count (i32.load offset=$arrayCount (i32.wrap_i64 $array)))
    (if (i32.ge_u $count $least) (then (return 1)))
    (br_if $next (i32.gt_s (call $JS_DefinePropertyValueUint32 $ctx $array $count (i64.const $undefined) $ordinaryProperty) 0)))
  0)

;; moveElements counts references only at the ends, where the two ranges do not overlap.
(func $moveElements (param $ctx i32) (param $values i32) (param $to i32) (param $from i32) (param $count i32)
  (local $size i32) (local $apart i32) (local $doubled i32) (local $lost i32)
  (local.set $to (i32.add $values (i32.mul $to $valueSize)))
  (local.set $from (i32.add $values (i32.mul $from $valueSize)))
  (local.set $size (i32.mul $count $valueSize))
  (local.set $apart (select (i32.sub $to $from) (i32.sub $from $to) (i32.gt_u $to $from)))
  (local.set $apart (select $apart $size (i32.lt_u $apart $size)))
  (local.set $doubled (i32.add $from (select 0 (i32.sub $size $apart) (i32.gt_u $to $from))))
  (local.set $lost (i32.add $to (select (i32.sub $size $apart) 0 (i32.gt_u $to $from))))
  (loop $next
    (if $apart (then
      (local.set $apart (i32.sub $apart $valueSize))
      (drop (call $share (i64.load (i32.add $doubled $apart))))
      (call $JS_FreeValue $ctx (i64.load (i32.add $lost $apart)))
      (br $next))))
  (memory.copy $to $from $size))
