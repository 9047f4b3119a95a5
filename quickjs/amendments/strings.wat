;; ---- Appending to a long string, in time that does not depend on its length.
;;
;; QuickJS copies both sides of every +. But it has slices: strings that point
;; into another. Here the result of + is a slice of a buffer that has room to
;; spare, and the next + writes only its right side, after that slice. A slice has
;; its own length, so no holder of an earlier one sees a change. A buffer is a
;; string that no script ever sees, and its length is how much of it is in use.

(define $longString 4096) ;; below this, copying is as quick
(define $spareShift 3)    ;; a new buffer has an eighth to spare
(define $bufferMark -1)   ;; kept in the field that only atoms use

(prologue $JS_ConcatString (param $ctx i32) (param $left i64) (param $right i64)
  (if (call $needsAppend $left $right) (then (return (call $append $ctx $left $right)))))

(func $needsAppend (param $left i64) (param $right i64) (result i32)
  (local $string i32) (local $length i32)
  (if (i64.ne (i64.shr_u $left (i64.const 32)) (i64.extend_i32_u $tagString)) (then (return 0)))
  (local.set $string (i32.wrap_i64 $left))
  (local.set $length (i32.and (i32.load offset=$stringLength $string) $maxStringLength))
  ;; A template literal starts from the empty string.
  (if (i32.eqz $length) (then
    (if (call $hasTag $right $tagString) (then
      (return (i32.ge_u (call $lengthOf (i32.wrap_i64 $right)) $longString))))))
  (i32.or
    (i32.ge_u $length $longString)
    ;; QuickJS would write into a string that has one holder even if it is an atom,
    ;; and the result would then name the wrong property.
    (i32.and (i32.eq (i32.load $string) 1) (i32.ne (i32.shr_u (i32.load offset=$stringAtomType $string) 30) 0))))

;; append takes over both values, of which the left is a string.
(func $append (param $ctx i32) (param $leftValue i64) (param $rightValue i64) (result i64)
  (local $left i32) (local $right i32) (local $length i32) (local $result i64)
  (local.set $rightValue (call $JS_ToStringFree $ctx $rightValue))
  (local.set $left (i32.wrap_i64 $leftValue))
  (local.set $right (i32.wrap_i64 $rightValue))
  (local.set $result (i64.const $exception))
  (block $done
    (br_if $done (call $isException $rightValue))
    (local.set $length (i32.add (call $lengthOf $left) (call $lengthOf $right)))
    (if (i32.gt_u $length $maxStringLength) (then
      (drop (call $JS_ThrowRangeError $ctx $textInvalidStringLength 0))
      (br $done)))
    (if (i32.eq $length (call $lengthOf $left)) (then
      (local.set $result (call $stringValue (call $retain $left)))
      (br $done)))
    (if (i32.eq $length (call $lengthOf $right)) (then
      (local.set $result (call $stringValue (call $retain $right)))
      (br $done)))
    (local.set $result (call $stringValue (call $joined $ctx $left $right $length))))
  (call $JS_FreeValue $ctx $leftValue)
  (call $JS_FreeValue $ctx $rightValue)
  $result)

(func $joined (param $ctx i32) (param $left i32) (param $right i32) (param $length i32) (result i32)
  (local $buffer i32) (local $slice i32)
  (local.set $buffer (call $bufferEndingIn $left $right))
  (if (i32.eqz $buffer) (then
    (local.set $buffer (call $newString $ctx
      (i32.add $length (i32.shr_u $length $spareShift))
      (i32.or (call $isWide $left) (call $isWide $right))))
    (call $write $buffer $left 0 (call $lengthOf $left))))
  (call $write $buffer $right 0 (call $lengthOf $right))
  (if (i32.lt_u $length $longString) (then (return $buffer))) ;; new, and so still an ordinary string
  (i32.store offset=$stringNextAtom $buffer $bufferMark)
  (local.set $slice (call $allocateString $ctx $sliceSize (call $isWide $buffer)))
  (call $setLength $slice $length)
  (i32.store offset=$stringKind $slice $kindSlice)
  (i32.store offset=$sliceParent $slice $buffer)
  (i32.store offset=$sliceStart $slice (i32.shl (i32.sub (call $lengthOf $buffer) $length) (call $isWide $buffer)))
  $slice)

;; bufferEndingIn returns a reference to the buffer of left, if right can be
;; written straight after left there, and otherwise 0.
(func $bufferEndingIn (param $left i32) (param $right i32) (result i32)
  (local $buffer i32) (local $wide i32) (local $end i32)
  (if (i32.or (i32.eqz (call $isSlice $left)) (i32.lt_u (call $lengthOf $left) $longString)) (then (return 0)))
  (local.set $buffer (i32.load offset=$sliceParent $left))
  (local.set $wide (call $isWide $buffer))
  (local.set $end (i32.add (i32.shr_u (i32.load offset=$sliceStart $left) $wide) (call $lengthOf $left)))
  (block $unfit
    (br_if $unfit (i32.ne (i32.load offset=$stringNextAtom $buffer) $bufferMark))
    (br_if $unfit (i32.gt_u (call $isWide $right) $wide))
    (br_if $unfit (i32.gt_u
      (call $sizeOfString (i32.add $end (call $lengthOf $right)) $wide)
      (call $js__malloc_usable_size $buffer)))
    ;; What follows left may be written over only if no other slice is left to see it.
    (br_if $unfit (i32.and (i32.ne $end (call $lengthOf $buffer)) (i32.ne (i32.load $buffer) 1)))
    (call $setLength $buffer $end)
    (return (call $retain $buffer)))
  0)

;; ---- Parts of strings.

;; A slice keeps all of its parent alive, as the first lines of an answer would
;; the whole answer. A piece that is quick to copy, and a small part, is copied.
(define $shortestSlice 512)
(define $longestCopy 16384)
(define $smallPart 8)

(prologue $js_sub_string (param $ctx i32) (param $string i32) (param $from i32) (param $to i32)
  (if (i32.gt_s (i32.sub $to $from) $shortestSlice) (then
    (if (call $isSmallPart $string (i32.sub $to $from)) (then (return (call $copyOf $ctx $string $from $to)))))))

(func $isSmallPart (param $string i32) (param $length i32) (result i32)
  (if (call $isSlice $string) (then (local.set $string (i32.load offset=$sliceParent $string))))
  (i32.and (i32.le_u $length $longestCopy) (i32.lt_u (i32.mul $length $smallPart) (call $lengthOf $string))))

(func $copyOf (param $ctx i32) (param $string i32) (param $from i32) (param $to i32) (result i64)
  (local $copy i32)
  (local.set $copy (call $newString $ctx (i32.sub $to $from) (call $isWide $string)))
  (call $write $copy $string $from $to)
  (call $stringValue $copy))

;; Each character that is read from a text would be a new string, and split('') would
;; take 40 times the text. Those of Latin-1 are made once, and then shared.
(prologue $js_new_string_char (param $ctx i32) (param $unit i32)
  (if (i32.le_u $unit 0xff) (then (return (call $character $ctx $unit)))))

(prologue $js_sub_string (param $ctx i32) (param $string i32) (param $from i32) (param $to i32)
  (if (i32.eq (i32.sub $to $from) 1) (then
    (return (call $js_new_string_char $ctx (call $unitOf $string $from))))))

(func $character (param $ctx i32) (param $unit i32) (result i64)
  (local $slot i32) (local $string i32)
  (local.set $slot (i32.add $characterTable (i32.mul $unit 4)))
  (if (i32.eqz (i32.load $slot)) (then
    (local.set $string (call $newString $ctx 1 0))
    (call $setLength $string 1)
    (i32.store16 offset=$stringData $string $unit) ;; and the NUL after it
    (i32.store $slot $string)))
  (call $stringValue (call $retain (i32.load $slot))))

;; A slice that has been the name of a property would never let go of its parent.
(prologue $JS_FreeAtomStruct (param $runtime i32) (param $atom i32)
  (if (call $isSlice $atom) (then (call $release $runtime (i32.load offset=$sliceParent $atom)))))

;; ---- The layout of a string.

(func $lengthOf (param $string i32) (result i32)
  (i32.and (i32.load offset=$stringLength $string) $maxStringLength))

;; isWide gives 1 for UTF-16 and 0 for Latin-1, and so is also the shift from units to bytes.
(func $isWide (param $string i32) (result i32)
  (i32.shr_u (i32.load offset=$stringLength $string) 31))

(func $isSlice (param $string i32) (result i32)
  (i32.and (i32.load offset=$stringKind $string) $kindSlice))

(func $setLength (param $string i32) (param $length i32)
  (i32.store offset=$stringLength $string (i32.or $length (i32.shl (call $isWide $string) 31))))

;; unitAt returns the address of one of a string's units.
(func $unitAt (param $string i32) (param $index i32) (result i32)
  (local.set $index (i32.shl $index (call $isWide $string)))
  (if (call $isSlice $string) (then
    (local.set $index (i32.add $index (i32.load offset=$sliceStart $string)))
    (local.set $string (i32.load offset=$sliceParent $string))))
  (i32.add (i32.add $string $stringData) $index))

(func $unitOf (param $string i32) (param $index i32) (result i32)
  (if (call $isWide $string) (then (return (i32.load16_u (call $unitAt $string $index)))))
  (i32.load8_u (call $unitAt $string $index)))

;; sizeOfString counts a byte for the NUL that QuickJS expects at the end.
(func $sizeOfString (param $length i32) (param $wide i32) (result i32)
  (i32.add (i32.add $stringData 1) (i32.shl $length $wide)))

(func $allocateString (param $ctx i32) (param $size i32) (param $wide i32) (result i32)
  (local $string i32)
  (local.set $string (call $js_realloc_rt (i32.load offset=$contextRuntime $ctx) 0 $size))
  (i32.store $string 1)
  (i64.store offset=$stringLength $string (i64.extend_i32_u (i32.shl $wide 31)))
  (i64.store offset=$stringNextAtom $string (i64.const 0))
  $string)

;; newString returns an empty string with room for some units.
(func $newString (param $ctx i32) (param $room i32) (param $wide i32) (result i32)
  (call $allocateString $ctx (call $sizeOfString $room $wide) $wide))

;; write adds part of a string to one that has room for it, and is at least as wide.
(func $write (param $target i32) (param $source i32) (param $from i32) (param $to i32)
  (local $in i32) (local $out i32) (local $end i32)
  (local.set $in (call $unitAt $source $from))
  (local.set $out (call $unitAt $target (call $lengthOf $target)))
  (call $setLength $target (i32.add (call $lengthOf $target) (i32.sub $to $from)))
  (local.set $end (call $unitAt $target (call $lengthOf $target)))
  (if (i32.eq (call $isWide $source) (call $isWide $target))
    (then (memory.copy $out $in (i32.sub $end $out)))
    (else (loop $widen
      (if (i32.lt_u $out $end) (then
        (i32.store16 $out (i32.load8_u $in))
        (local.set $in (i32.add $in 1))
        (local.set $out (i32.add $out 2))
        (br $widen))))))
  (i32.store8 $end 0))
