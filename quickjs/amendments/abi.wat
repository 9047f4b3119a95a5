;; The numbers that only the amendments need. The rest come from abi.go, and
;; package wat describes the notation.
;;
;; No allocation is checked for failure: the host stops a guest that may not grow.

;; The guest's functions, by their names in C.
(define $host 0)
(define $dlmalloc 102)
(define $fmod 172)
(define $strlen 183)
(define $lre_exec 236)
(define $JS_ThrowRangeError 258)
(define $JS_FreeAtomStruct 274)
(define $JS_DefinePropertyValueStr 298)
(define $js_free_string0 350)
(define $JS_ToStringInternal 359)
(define $JS_NewObjectClass 363)
(define $JS_NewObjectProto 364)
(define $JS_NewArray 367)
(define $JS_IsFunction 392)
(define $js_new_string_char 396)
(define $JS_DefinePropertyValueUint32 437)
(define $JS_ToObject 440)
(define $JS_CopyDataProperties 470)
(define $JS_ConcatString 472)
(define $string_buffer_end 517)
(define $js_sub_string 527)
(define $JS_ToStringFree 530)
(define $string_buffer_concat_value_free 539)
(define $fulfill_or_reject_promise 543)
(define $js_Date_parse 554)
(define $js__malloc_usable_size 611)
(define $string_buffer_concat 642)
(define $js_bigint_float64_cmp 646)
(define $JS_SpeciesConstructor 649)
(define $perform_promise_then 650)
(define $promise_reaction_job 651)
(define $map_hash_key 665)
(define $js_regexp_get_flag 674)
(define $js_regexp_exec 675)
(define $js_regexp_Symbol_replace 680)
(define $js_string_GetSubstitution 681)
(define $js_regexp_Symbol_match 682)
(define $string_advance_index 683)
(define $string_indexof_char 685)
(define $js_regexp_Symbol_split 687)
(define $JS_CopySubArray 690)
(define $js_promise_resolve 732)
(define $js_parse_statement_or_decl 785)
(define $emit_source_loc 797)
(define $js_std_strerror 1134)
(define $js_std_sprintf 1138)
(define $js_bjson_read 1160)

(define $textInvalidStringLength 10932)
(define $pointerToExec 97)
(define $atomExec 136)

;; Room in the middle of the guest's own C stack, which the sandbox has replaced.
(define $characterTable 0x20000) ;; 256 addresses
(define $handlerPair 0x20400)    ;; two values, which callArguments of abi.go follows

;; Offsets into structures.
(define $contextPrototypes 40) ;; a value for each class
(define $contextRegExp 72)     ;; the constructor
(define $contextPromise 80)    ;; the constructor
(define $functionPointer 36)   ;; of a function written in C
(define $regExpCode 36)        ;; a string
(define $propertyAtom 4)
(define $stringNextAtom 12)
(define $sliceSize 28)
(define $builderContext 0)     ;; a builder is a StringBuffer
(define $builderString 4)
(define $builderSize 24)
(define $promiseOnFulfilled 4) ;; a list head
(define $promiseOnRejected 12) ;; a list head
(define $promiseSize 32)

(define $classCFunction 12)
(define $classRegExp 18)
(define $classPromise 50)
(define $maxStringLength 0x3fffffff)

;; Properties. The kind is in the top two bits of the flags.
(define $kindValue 0)
(define $kindAccessor 1)
(define $kindLazy 3)
(define $propertyWritable 0x8000000)
(define $ordinaryProperty 7) ;; configurable, writable and enumerable

;; The compiled code of a regular expression starts with 16 bits of flags.
(define $codeCaptures 2) ;; a byte, which counts the whole match too
(define $codeLength 4)   ;; of what lies between the header and the groups' names
(define $codeHeader 8)
(define $regExpGlobal 1)
(define $regExpUnicode 16)
(define $regExpSticky 32)
(define $regExpNamedGroups 128)
(define $regExpAccessors 10) ;; how many RegExp.prototype has

;; Values. One that is counted has the count at its address.

(func $hasTag (param $value i64) (param $tag i32) (result i32)
  (i32.eq (i32.wrap_i64 (i64.shr_u $value (i64.const 32))) $tag))

;; isDouble reports whether a value has none of the tags.
(func $isDouble (param $value i64) (result i32)
  (i32.gt_u (i32.sub (i32.wrap_i64 (i64.shr_u $value (i64.const 32))) $tagBigInt) (i32.sub $tagShortBigInt $tagBigInt)))

(func $isException (param $value i64) (result i32)
  (i64.eq $value (i64.const $exception)))

(func $isOfClass (param $value i64) (param $class i32) (result i32)
  (if (i32.eqz (call $hasTag $value $tagObject)) (then (return 0)))
  (i32.eq (i32.load16_u offset=$objectClass (i32.wrap_i64 $value)) $class))

(func $stringValue (param $string i32) (result i64)
  (i64.or (i64.shl (i64.const $tagString) (i64.const 32)) (i64.extend_i32_u $string)))

;; retain adds a reference to the string or object at an address, and returns the address.
(func $retain (param $address i32) (result i32)
  (i32.store $address (i32.add (i32.load $address) 1))
  $address)

;; share is retain for any value.
(func $share (param $value i64) (result i64)
  (if (i32.ge_u (i32.wrap_i64 (i64.shr_u $value (i64.const 32))) $tagBigInt) (then (drop (call $retain (i32.wrap_i64 $value)))))
  $value)

;; release gives up a reference to a string.
(func $release (param $runtime i32) (param $string i32)
  (i32.store $string (i32.sub (i32.load $string) 1))
  (if (i32.eqz (i32.load $string)) (then (call $js_free_string0 $runtime $string))))

;; setElement takes over the value.
(func $setElement (param $ctx i32) (param $array i64) (param $index i32) (param $value i64)
  (drop (call $JS_DefinePropertyValueUint32 $ctx $array $index $value $ordinaryProperty)))

(func $push (param $ctx i32) (param $array i64) (param $value i64)
  (call $setElement $ctx $array (i32.load offset=$arrayCount (i32.wrap_i64 $array)) $value))
