;; What the specification's suites do not reach: names that could clash, and checks that the optimizer folds.

(module
  (memory 1 2)
  ;; The routine that `memory.copy` calls must not be this one.
  (func (export "memmove") (param i32 i32 i32) (result i32) (unreachable))
  (func (export "copy") (param i32 i32 i32) (memory.copy (local.get 0) (local.get 1) (local.get 2)))
  (func (export "byte") (param i32) (result i32) (i32.load8_u (local.get 0)))
  (func $grow (drop (memory.grow (i32.const 1))))
  (func (export "fill") (param $at i32) (param $end i32) (param $grow_at i32)
    (loop
      (if (i32.eq (local.get $at) (local.get $grow_at)) (then (call $grow)))
      (i32.store8 (local.get $at) (i32.const 7))
      (br_if 0 (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))))

(assert_trap (invoke "fill" (i32.const 65500) (i32.const 65600) (i32.const 0)) "out of bounds memory access")
(assert_return (invoke "byte" (i32.const 65535)) (i32.const 7))
(assert_return (invoke "copy" (i32.const 1) (i32.const 65500) (i32.const 36)))
(assert_return (invoke "byte" (i32.const 36)) (i32.const 7))
(assert_return (invoke "fill" (i32.const 65500) (i32.const 65600) (i32.const 65536)))
(assert_return (invoke "byte" (i32.const 65599)) (i32.const 7))

;; Two imports may be one global.
(module $owner (global (export "count") (mut i32) (i32.const 0)))
(register "owner" $owner)
(module
  (import "owner" "count" (global $written (mut i32)))
  (import "owner" "count" (global $read (mut i32)))
  (func (export "count") (param $left i32) (result i32)
    (loop
      (global.set $written (i32.add (global.get $read) (i32.const 1)))
      (br_if 0 (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
    (global.get $written)))

(assert_return (invoke "count" (i32.const 50)) (i32.const 50))
