;; replace, match and split, for a regular expression that has not been customised.
;;
;; QuickJS follows the standard step by step. Its replace keeps an array for every
;; match until the end, and its split compiles the expression again and tries it
;; at each position. Where no script could tell, these search the text directly.

(prologue $js_regexp_Symbol_replace (param $ctx i32) (param $this i64) (param $argc i32) (param $argv i32)
  (if (call $isPlainSearch $ctx $this $argv) (then
    ;; Making a string of any other object would run code, which could customise it.
    (if (i32.or
          (i32.eqz (call $hasTag (i64.load offset=$valueSize $argv) $tagObject))
          (call $JS_IsFunction $ctx (i64.load offset=$valueSize $argv)))
      (then (return (call $replace $ctx $this (i32.load $argv) (i64.load offset=$valueSize $argv))))))))

(prologue $js_regexp_Symbol_match (param $ctx i32) (param $this i64) (param $argc i32) (param $argv i32)
  (if (call $isPlainSearch $ctx $this $argv) (then
    (if (call $hasFlag (call $codeOf $this) $regExpGlobal) (then (return (call $matches $ctx $this (i32.load $argv)))))
    (return (call $js_regexp_exec $ctx $this $argc $argv)))))

(prologue $js_regexp_Symbol_split (param $ctx i32) (param $this i64) (param $argc i32) (param $argv i32)
  (if (call $isPlainSplit $ctx $this $argv) (then
    (return (call $split $ctx $this (i32.load $argv)
      (select (i32.load offset=$valueSize $argv) -1 (call $hasTag (i64.load offset=$valueSize $argv) $tagInt)))))))

;; ---- When no script could tell.

;; isPlainSearch reports whether the first argument is a string, and this is a RegExp that
;; would start at its beginning, and has only an ordinary lastIndex and its first prototype.
(func $isPlainSearch (param $ctx i32) (param $this i64) (param $argv i32) (result i32)
  (local $shape i32) (local $prototype i32)
  (block $no
    (br_if $no (i32.eqz (i32.and (call $isOfClass $this $classRegExp) (call $hasTag (i64.load $argv) $tagString))))
    (br_if $no (i32.eq (call $hasFlag (call $codeOf $this) (i32.or $regExpSticky $regExpGlobal)) $regExpSticky))
    (local.set $shape (i32.load offset=$objectShape (i32.wrap_i64 $this)))
    (br_if $no (i32.ne (i32.load offset=$shapeCount $shape) 1))
    (br_if $no (i32.eqz (i32.and (i32.load offset=$shapeProperties $shape) $propertyWritable)))
    (br_if $no (i32.eqz (call $hasTag (i64.load (call $lastIndexOf $this)) $tagInt)))
    (local.set $prototype (i32.load (i32.add (i32.load offset=$contextPrototypes $ctx) (i32.mul $classRegExp $valueSize))))
    (br_if $no (i32.ne (i32.load offset=$shapePrototype $shape) $prototype))
    (return (call $isIntact $prototype)))
  0)

;; isIntact reports whether RegExp.prototype still has its exec, and native getters for the flags.
(func $isIntact (param $prototype i32) (result i32)
  (local $left i32) (local $property i32) (local $slot i32) (local $kind i32) (local $getters i32) (local $hasExec i32)
  (local.set $left (i32.load offset=$shapeCount (i32.load offset=$objectShape $prototype)))
  (local.set $property (i32.add (i32.load offset=$objectShape $prototype) $shapeProperties))
  (local.set $slot (i32.load offset=$objectValues $prototype))
  (loop $next
    (if (i32.eqz $left) (then (return (i32.and $hasExec (i32.eq $getters $regExpAccessors)))))
    (local.set $kind (i32.shr_u (i32.load $property) 30))
    (if (i32.eq $kind $kindAccessor) (then
      (if (i32.eqz (i32.load $slot)) (then (return 0)))
      (if (i32.ne (i32.load16_u offset=$objectClass (i32.load $slot)) $classCFunction) (then (return 0)))
      (local.set $getters (i32.add $getters 1))))
    (if (i32.eq (i32.load offset=$propertyAtom $property) $atomExec) (then
      (local.set $hasExec (i32.eq $kind $kindLazy))
      (if (i32.eq $kind $kindValue) (then
        (if (call $isOfClass (i64.load $slot) $classCFunction) (then
          (local.set $hasExec (i32.eq (i32.load offset=$functionPointer (i32.load $slot)) $pointerToExec))))))))
    (local.set $left (i32.sub $left 1))
    (local.set $property (i32.add $property $propertySize))
    (local.set $slot (i32.add $slot $valueSize))
    (br $next))
  (unreachable))

;; isPlainSplit also wants a simple limit, no sticky flag, a text that is not empty, and RegExp as the species.
(func $isPlainSplit (param $ctx i32) (param $this i64) (param $argv i32) (result i32)
  (local $limit i64) (local $species i64)
  (local.set $limit (i64.load offset=$valueSize $argv))
  (block $no
    (br_if $no (i32.eqz (i32.or (call $hasTag $limit $tagInt) (i64.eq $limit (i64.const $undefined)))))
    (br_if $no (i32.eqz (call $isPlainSearch $ctx $this $argv)))
    (br_if $no (call $hasFlag (call $codeOf $this) $regExpSticky))
    (br_if $no (i32.eqz (call $lengthOf (i32.load $argv))))
    (local.set $species (call $JS_SpeciesConstructor $ctx $this (i64.load offset=$contextRegExp $ctx)))
    (call $JS_FreeValue $ctx $species)
    (return (i64.eq $species (i64.load offset=$contextRegExp $ctx))))
  0)

(func $lastIndexOf (param $regExp i64) (result i32)
  (i32.load offset=$objectValues (i32.wrap_i64 $regExp)))

(func $codeOf (param $regExp i64) (result i32)
  (call $unitAt (i32.load offset=$regExpCode (i32.wrap_i64 $regExp)) 0))

(func $hasFlag (param $code i32) (param $flag i32) (result i32)
  (i32.and (i32.load16_u $code) $flag))

;; ---- A search is a block of memory with these fields.

(define $searchContext 0)
(define $searchText 4)
(define $searchHeld 8)      ;; the string that has the code, in case a callback compiles another
(define $searchCode 12)
(define $searchStart 16)    ;; of the latest match
(define $searchEnd 20)
(define $searchBuilder 24)  ;; for replace
(define $searchArguments 48) ;; six values, for replace
(define $searchCaptures 96) ;; two addresses for each

(func $newSearch (param $ctx i32) (param $regExp i64) (param $text i32) (result i32)
  (local $search i32) (local $code i32)
  (local.set $code (call $codeOf $regExp))
  (local.set $search (call $malloc (i32.add $searchCaptures (i32.mul (i32.load8_u offset=$codeCaptures $code) 8))))
  (i32.store offset=$searchContext $search $ctx)
  (i32.store offset=$searchText $search $text)
  (i32.store offset=$searchHeld $search (call $retain (i32.load offset=$regExpCode (i32.wrap_i64 $regExp))))
  (i32.store offset=$searchCode $search $code)
  $search)

(func $endSearch (param $search i32)
  (call $JS_FreeValue (i32.load offset=$searchContext $search) (call $stringValue (i32.load offset=$searchHeld $search)))
  (call $free $search))

;; find reports whether there is a match at or after an index.
(func $find (param $search i32) (param $from i32) (result i32)
  (local $text i32) (local $units i32) (local $wide i32) (local $length i32) (local $found i32)
  (local.set $text (i32.load offset=$searchText $search))
  (local.set $units (call $unitAt $text 0))
  (local.set $wide (call $isWide $text))
  (local.set $length (call $lengthOf $text))
  (if (i32.gt_u $from $length) (then (return 0)))
  (local.set $found (call $lre_exec (i32.add $search $searchCaptures) (i32.load offset=$searchCode $search)
    $units $from $length $wide (i32.load offset=$searchContext $search)))
  (if (i32.gt_u $found 1) (then (unreachable))) ;; out of memory
  (i32.store offset=$searchStart $search (i32.shr_u (i32.sub (i32.load offset=$searchCaptures $search) $units) $wide))
  (i32.store offset=$searchEnd $search (i32.shr_u (i32.sub (i32.load offset=$searchCaptures (i32.add $search 4)) $units) $wide))
  $found)

;; findNext looks beyond the latest match. After an empty one, it skips a character.
(func $findNext (param $search i32) (result i32)
  (local $from i32)
  (local.set $from (i32.load offset=$searchEnd $search))
  (if (i32.eq $from (i32.load offset=$searchStart $search)) (then
    (local.set $from (i32.wrap_i64 (call $string_advance_index (i32.load offset=$searchText $search) (i64.extend_i32_u $from)
      (call $hasFlag (i32.load offset=$searchCode $search) $regExpUnicode))))))
  (call $find $search $from))

(func $captureCount (param $search i32) (result i32)
  (i32.load8_u offset=$codeCaptures (i32.load offset=$searchCode $search)))

;; capture returns what a group of the latest match holds, or undefined. Group 0 is the whole match.
(func $capture (param $search i32) (param $group i32) (result i64)
  (local $text i32) (local $units i32) (local $start i32) (local $end i32)
  (local.set $group (i32.add $search (i32.mul $group 8)))
  (local.set $start (i32.load offset=$searchCaptures $group))
  (local.set $end (i32.load offset=$searchCaptures (i32.add $group 4)))
  (if (i32.or (i32.eqz $start) (i32.eqz $end)) (then (return (i64.const $undefined))))
  (local.set $text (i32.load offset=$searchText $search))
  (local.set $units (call $unitAt $text 0))
  (call $js_sub_string (i32.load offset=$searchContext $search) $text
    (i32.shr_u (i32.sub $start $units) (call $isWide $text))
    (i32.shr_u (i32.sub $end $units) (call $isWide $text))))

;; namedGroups returns the groups object of the latest match, or undefined.
(func $namedGroups (param $ctx i32) (param $search i32) (result i64)
  (local $code i32) (local $name i32) (local $group i32) (local $groups i64)
  (local.set $code (i32.load offset=$searchCode $search))
  (if (i32.eqz (call $hasFlag $code $regExpNamedGroups)) (then (return (i64.const $undefined))))
  (local.set $groups (call $JS_NewObjectProto $ctx (i64.const $null)))
  (local.set $name (i32.add (i32.add $code $codeHeader) (i32.load offset=$codeLength $code)))
  (loop $next
    (if (i32.lt_u (local.tee $group (i32.add $group 1)) (call $captureCount $search)) (then
      (if (i32.load8_u $name) (then
        (drop (call $JS_DefinePropertyValueStr $ctx $groups $name (call $capture $search $group) $ordinaryProperty))))
      (local.set $name (i32.add (i32.add $name (call $strlen $name)) 1))
      (br $next))))
  $groups)

;; ---- match and split.

(func $matches (param $ctx i32) (param $regExp i64) (param $text i32) (result i64)
  (local $search i32) (local $result i64)
  (i64.store (call $lastIndexOf $regExp) (i64.const 0))
  (local.set $search (call $newSearch $ctx $regExp $text))
  (local.set $result (i64.const $null))
  (if (call $find $search 0) (then
    (local.set $result (call $JS_NewArray $ctx))
    (loop $next
      (call $push $ctx $result (call $capture $search 0))
      (br_if $next (call $findNext $search)))))
  (call $endSearch $search)
  $result)

(func $split (param $ctx i32) (param $regExp i64) (param $text i32) (param $limit i32) (result i64)
  (local $search i32) (local $result i64) (local $from i32) (local $group i32) (local $found i32)
  (local.set $search (call $newSearch $ctx $regExp $text))
  (local.set $result (call $JS_NewArray $ctx))
  (local.set $found (call $find $search 0))
  (block $done
    (loop $next
      (br_if $done (i32.or (i32.eqz $found) (call $isFull $result $limit)))
      (br_if $done (i32.eq (i32.load offset=$searchStart $search) (call $lengthOf $text)))
      ;; An empty match where a piece starts does not end it.
      (if (i32.ne (i32.load offset=$searchEnd $search) $from) (then
        (call $push $ctx $result (call $js_sub_string $ctx $text $from (i32.load offset=$searchStart $search)))
        (local.set $from (i32.load offset=$searchEnd $search))
        (local.set $group 0)
        (loop $nextGroup
          (br_if $done (call $isFull $result $limit))
          (if (i32.lt_u (local.tee $group (i32.add $group 1)) (call $captureCount $search)) (then
            (call $push $ctx $result (call $capture $search $group))
            (br $nextGroup))))))
      (local.set $found (call $findNext $search))
      (br $next)))
  (if (i32.eqz (call $isFull $result $limit)) (then
    (call $push $ctx $result (call $js_sub_string $ctx $text $from (call $lengthOf $text)))))
  (call $endSearch $search)
  $result)

(func $isFull (param $array i64) (param $limit i32) (result i32)
  (i32.ge_u (i32.load offset=$arrayCount (i32.wrap_i64 $array)) $limit))

;; ---- replace.

(func $replace (param $ctx i32) (param $regExp i64) (param $text i32) (param $with i64) (result i64)
  (local $search i32) (local $result i64)
  (if (call $hasTag $with $tagObject)
    (then (drop (call $share $with)))
    (else (local.set $with (call $JS_ToStringInternal $ctx $with 0))))
  (if (call $isException $with) (then (return $with)))
  (if (call $hasFlag (call $codeOf $regExp) $regExpGlobal) (then (i64.store (call $lastIndexOf $regExp) (i64.const 0))))
  (local.set $search (call $newSearch $ctx $regExp $text))
  (if (call $find $search 0)
    (then (local.set $result (call $replaceFound $ctx $search $text $with)))
    (else (local.set $result (call $stringValue (call $retain $text)))))
  (call $endSearch $search)
  (call $JS_FreeValue $ctx $with)
  $result)

;; replaceFound goes on from the first match. A builder remembers an exception, and ends with it.
(func $replaceFound (param $ctx i32) (param $search i32) (param $text i32) (param $with i64) (result i64)
  (local $builder i32) (local $from i32) (local $captures i64) (local $isLiteral i32)
  (local.set $builder (i32.add $search $searchBuilder))
  (memory.fill $builder 0 $builderSize)
  (i32.store offset=$builderContext $builder $ctx)
  (i32.store offset=$builderString $builder (call $newString $ctx 0 0))
  (if (i32.eqz (local.tee $isLiteral (call $isLiteral $with))) (then (local.set $captures (call $JS_NewArray $ctx))))
  (block $failed
    (loop $next
      (br_if $failed (call $string_buffer_concat $builder $text $from (i32.load offset=$searchStart $search)))
      (local.set $from (i32.load offset=$searchEnd $search))
      (if $isLiteral
        (then (br_if $failed (call $string_buffer_concat $builder (i32.wrap_i64 $with) 0 (call $lengthOf (i32.wrap_i64 $with)))))
        (else (br_if $failed (call $string_buffer_concat_value_free $builder (call $replacement $ctx $search $with $captures)))))
      (if (call $hasFlag (i32.load offset=$searchCode $search) $regExpGlobal) (then (br_if $next (call $findNext $search)))))
    (drop (call $string_buffer_concat $builder $text $from (call $lengthOf $text))))
  (call $JS_FreeValue $ctx $captures)
  (call $string_buffer_end $builder))

;; isLiteral reports whether a value is a string with no dollar sign.
(func $isLiteral (param $with i64) (result i32)
  (if (i32.eqz (call $hasTag $with $tagString)) (then (return 0)))
  (i32.gt_s 0 (call $string_indexof_char (i32.wrap_i64 $with) 0x24 0)))

;; replacement calls the function, or fills in the template, for the latest match.
;; Captures is an array that no script sees, and that serves for every match.
(func $replacement (param $ctx i32) (param $search i32) (param $with i64) (param $captures i64) (result i64)
  (local $group i32) (local $text i32) (local $position i64) (local $groups i64) (local $arguments i32) (local $result i64)
  (loop $next
    (call $setElement $ctx $captures $group (call $capture $search $group))
    (br_if $next (i32.lt_u (local.tee $group (i32.add $group 1)) (call $captureCount $search))))
  (local.set $text (i32.load offset=$searchText $search))
  (local.set $position (i64.extend_i32_u (i32.load offset=$searchStart $search)))
  (local.set $groups (call $namedGroups $ctx $search))
  (if (call $hasTag $with $tagObject) (then
    (call $setElement $ctx $captures $group $position)
    (call $setElement $ctx $captures (i32.add $group 1) (call $stringValue (call $retain $text)))
    (if (call $hasTag $groups $tagObject) (then (call $setElement $ctx $captures (i32.add $group 2) $groups)))
    (return (call $JS_Call $ctx $with (i64.const $undefined)
      (i32.load offset=$arrayCount (i32.wrap_i64 $captures)) (i32.load offset=$arrayValues (i32.wrap_i64 $captures))))))
  (local.set $arguments (i32.add $search $searchArguments))
  (i64.store $arguments (i64.load (i32.load offset=$arrayValues (i32.wrap_i64 $captures))))
  (i64.store offset=8 $arguments (call $stringValue $text))
  (i64.store offset=16 $arguments $position)
  (i64.store offset=24 $arguments $captures)
  (i64.store offset=32 $arguments $groups)
  (i64.store offset=40 $arguments $with)
  (local.set $result (call $js_string_GetSubstitution $ctx $arguments))
  (call $JS_FreeValue $ctx $groups)
  $result)
