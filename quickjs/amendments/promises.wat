;; Promises for trusted code, which promises.go describes. In the language, each
;; promise comes with two functions that settle it, and each await makes two more.
;; Making and freeing those was a large part of the guest's work for a call.
;;
;; The three take over functions of the ambient modules, which no script can reach.

;; pending()
(prologue $js_std_strerror (param $ctx i32)
  (return (call $newPromise $ctx)))

(func $newPromise (param $ctx i32) (result i64) (local $promise i64) (local $state i32)
  (local.set $promise (call $JS_NewObjectClass $ctx $classPromise))
  (local.set $state (call $js_realloc_rt (i32.load offset=$contextRuntime $ctx) 0 $promiseSize))
  (i32.store $state 0)
  (call $emptyList (i32.add $state $promiseOnFulfilled))
  (call $emptyList (i32.add $state $promiseOnRejected))
  (i32.store offset=$promiseHandled $state 0)
  (i64.store offset=$promiseResult $state (i64.const $undefined))
  (i32.store offset=$objectOpaque (i32.wrap_i64 $promise) $state)
  $promise)

(func $emptyList (param $head i32)
  (i32.store $head $head)
  (i32.store offset=4 $head $head))

;; settle(promise, value, rejects)
(prologue $js_std_sprintf (param $ctx i32) (param $this i64) (param $argc i32) (param $argv i32)
  (call $fulfill_or_reject_promise $ctx (i64.load $argv) (i64.load offset=8 $argv) (i32.load offset=16 $argv))
  (return (i64.const $undefined)))

;; watch(value, handler, a, b)
(prologue $js_bjson_read (param $ctx i32) (param $this i64) (param $argc i32) (param $argv i32)
  (return (call $watch $ctx $argv)))

;; watch does as await does. The two integers go where a reaction has the functions that settle its own promise.
(func $watch (param $ctx i32) (param $argv i32) (result i64) (local $promise i64)
  (local.set $promise (call $js_promise_resolve $ctx (i64.load offset=$contextPromise $ctx) 1 $argv 0))
  (if (call $isException $promise) (then (return $promise)))
  (i64.store $handlerPair (i64.load offset=8 $argv))
  (i64.store offset=8 $handlerPair (i64.load offset=8 $argv))
  (drop (call $perform_promise_then $ctx $promise $handlerPair (i32.add $argv 16)))
  (call $JS_FreeValue $ctx $promise)
  (i64.const $undefined))

;; So a job that starts with an integer is one of watch's.
(prologue $promise_reaction_job (param $ctx i32) (param $argc i32) (param $argv i32)
  (if (call $hasTag (i64.load $argv) $tagInt) (then (return (call $callWatcher $ctx $argv)))))

;; The job owns (a, b, handler, rejected, value). Two change places, and the first four are then the arguments.
(func $callWatcher (param $ctx i32) (param $argv i32) (result i64) (local $handler i64)
  (local.set $handler (i64.load offset=16 $argv))
  (i64.store offset=16 $argv (i64.load offset=32 $argv))
  (i64.store offset=32 $argv $handler)
  (call $JS_Call $ctx $handler (i64.const $undefined) 4 $argv))
