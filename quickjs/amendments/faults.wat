;; Small faults of this build. The host's part in them is in mend.go.

;; The parser records the line of only some statements, so that an error in any
;; other names an earlier line.
(prologue $js_parse_statement_or_decl (param $parser i32)
  (call $emit_source_loc $parser))

;; This says 0, so the collector counts blocks and not bytes, and a few large
;; cycles can fill the heap. The size is in the header before the block.
(prologue $js__malloc_usable_size (param $block i32)
  (if $block (then
    (return (i32.sub (i32.and (i32.load (i32.sub $block 4)) -8) 4)))))

;; The allocator refuses about 2 GiB or more without asking the host, and a script
;; could catch that. From 1,984 MiB, ask the host for 2 GiB.
(prologue $dlmalloc (param $size i32)
  (if (i32.gt_u $size 0x7c000000) (then (drop (memory.grow 0x8000)))))

;; There is a tracker for unhandled rejections, but no function in the binary fits it.
(prologue $fulfill_or_reject_promise (param $ctx i32) (param $promise i64) (param $value i64) (param $rejects i32)
  (if $rejects (then
    (if (i32.eqz (i32.load8_u offset=$promiseHandled (i32.load offset=$objectOpaque (i32.wrap_i64 $promise)))) (then
      (drop (call $host $ctx $promise $noticeRejection 0)))))))

;; The compiler has the faults that package patterns describes. Local 13 is one of
;; its own, and is still zero if the host leaves the pattern to it.
(prologue $js_compile_regexp (param $ctx i32) (param $pattern i64) (param $flags i64)
  (if (call $hasTag $flags $tagObject) (then
    (local.set $flags (call $JS_ToStringInternal $ctx $flags 0))
    (if (call $isException $flags) (then (return $flags)))))
  (local.set 13 (call $host $ctx $pattern $noticeRegExp (select (i32.wrap_i64 $flags) 0 (call $hasTag $flags $tagString))))
  (if (i64.ne (local.get 13) (i64.const 0)) (then (return (local.get 13)))))

;; The u flag that stands in for v must not show.
(prologue $js_regexp_get_flag (param $ctx i32) (param $this i64) (param $flag i32)
  (if (i32.and (i32.eq $flag $regExpUnicode) (call $isOfClass $this $classRegExp)) (then
    (if (call $hasFlag (call $codeOf $this) $regExpUnicodeSets) (then (local.set $flag 0))))))

;; Date.parse gives way to package dates.
(prologue $js_Date_parse (param $ctx i32) (param $this i64) (param $argc i32) (param $argv i32)
  (return (call $host $ctx (call $JS_ToStringInternal $ctx (i64.load $argv) 0) $noticeDate 0)))

;; This forgets the sign when both are negative.
(prologue $js_bigint_float64_cmp (param $bigint i32) (param $number f64)
  (if (f64.lt $number (f64.convert_i32_s 0)) (then
    (return (i32.wrap_i64 (call $host 0 (i64.reinterpret_f64 $number) $noticeCompare $bigint))))))

;; This copies nothing from a string, as in {...'ab'}.
(prologue $JS_CopyDataProperties (param $ctx i32) (param $target i64) (param $source i64) (param $excluded i64) (param $sets i32)
  (if (call $hasTag $source $tagString) (then
    (local.set $source (call $JS_ToObject $ctx $source))
    (local.set $sets (call $JS_CopyDataProperties $ctx $target $source $excluded $sets))
    (call $JS_FreeValue $ctx $source)
    (return $sets))))
