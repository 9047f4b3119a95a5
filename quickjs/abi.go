package quickjs

// Everything that depends on the exact binary is in this file, and a wrong
// number here fails this package's tests. The binary is quickjs-ng, from some time after
// 0.10.1, built for wasm32.
const guestSHA256 = "88fcbeead33cca3ec8394feb0fb3eec8047ec9ac5062aba7a63799cee11989b7"

// The guest's functions that the host calls.
const (
	fnMalloc = iota
	fnFree
	fnNewQJS
	fnGetContext
	fnCreateFunctionProxy
	fnFreeValue
	fnGetException
	fnGetPropertyStr
	fnCall
	fnEval
	fnReadObject
	fnRunJobs
	fnCompileRegExp
	fnThrowSyntaxError
)

// functionIndex locates them. Those with a comment are not among the binary's exports.
var functionIndex = []uint32{
	fnMalloc:              101,
	fnFree:                103,
	fnNewQJS:              90,
	fnGetContext:          94,
	fnCreateFunctionProxy: 33,
	fnFreeValue:           280,
	fnGetException:        371,
	fnGetPropertyStr:      412,
	fnThrowSyntaxError:    37,
	fnCompileRegExp:       317,  // js_compile_regexp
	fnCall:                451,  // JS_Call
	fnEval:                493,  // JS_Eval, which takes a length where QJS_Eval stops at a NUL
	fnReadObject:          504,  // JS_ReadObject
	fnRunJobs:             1100, // js_std_loop, which stops at a job that throws
}

// A prologue gives the host a notice by calling the host function's import with
// one of these in place of the number of arguments, which is otherwise 4 or more.
// What it passes as this and as argv is listed here.
const (
	noticeRejection = iota // a promise
	noticeRegExp           // a pattern, and the address of its flags or 0
	noticeDate             // a text, to keep
	noticeCompare          // the bits of a negative number, and the address of a BigInt
	notices
)

// prologues mend the faults of this build, by function index.
var prologues = map[uint32]string{
	// js_parse_statement_or_decl records the line of only some statements, so that
	// an error in any other names an earlier line.
	785: "\x20\x00\x10\x9d\x06", // emit_source_loc(s)

	// js__malloc_usable_size says 0, so the collector counts blocks and not bytes,
	// and a few large cycles can fill the heap.
	611: "\x20\x00\x04\x40" + // if (p)
		"\x20\x00\x41\x04\x6b\x28\x02\x00" + // return (the header before p
		"\x41\x78\x71\x41\x04\x6b\x0f\x0b", // & ~7) - 4

	// dlmalloc refuses about 2 GiB or more without asking the host, and a script could catch that.
	102: "\x20\x00\x41\x80\x80\x80\xe0\x07\x4b\x04\x40" + // if (size > 1,984 MiB)
		"\x41\x80\x80\x02\x40\x00\x1a\x0b", // memory.grow(2 GiB)

	// fulfill_or_reject_promise has a tracker for unhandled rejections, but no function in the binary fits it.
	543: "\x20\x03\x04\x40" + // if (is_reject)
		"\x20\x01\xa7\x28\x02\x20\x2d\x00\x14\x45\x04\x40" + // if (!promise->opaque->is_handled)
		"\x20\x00\x20\x01\x41\x00\x41\x00\x10\x00\x1a\x0b\x0b", // host(ctx, promise, noticeRejection, 0)

	// js_compile_regexp has the faults that package patterns describes.
	317: "\x20\x02\x42\x20\x87\x42\x7f\x51\x04\x40" + // if (flags is an object)
		"\x20\x00\x20\x02\x41\x00\x10\xe7\x02\x22\x02" + // flags = JS_ToString(ctx, flags)
		"\x42\x20\x87\x42\x06\x51\x04\x40\x20\x02\x0f\x0b\x0b" + // and return it if that threw
		"\x20\x00\x20\x01\x41\x01" + // code = host(ctx, pattern, noticeRegExp,
		"\x20\x02\xa7\x41\x00\x20\x02\x42\x20\x87\x42\x79\x51\x1b\x10\x00" + // flags is a string ? flags : 0)
		"\x22\x0d\x42\x00\x52\x04\x40\x20\x0d\x0f\x0b", // if (code) return code

	// js_regexp_get_flag must not show the u flag that stands in for v.
	674: "\x20\x02\x41\x10\x46\x20\x01\x42\x20\x87\x42\x7f\x51\x71\x04\x40" + // if (mask == u && this is an object)
		"\x20\x01\xa7\x2f\x01\x06\x41\x12\x46\x04\x40" + // if (this is a RegExp)
		"\x20\x01\xa7\x28\x02\x24\x2d\x00\x15\x41\x01\x71\x04\x40" + // if (its code has the v flag)
		"\x41\x00\x21\x02\x0b\x0b\x0b", // mask = 0

	// js_Date_parse gives way to package dates.
	554: "\x20\x00\x20\x00\x20\x03\x29\x03\x00\x41\x00\x10\xe7\x02" + // return host(ctx, JS_ToString(ctx, argv[0]),
		"\x41\x02\x41\x00\x10\x00\x0f", // noticeDate, 0)

	// js_bigint_float64_cmp forgets the sign when both are negative.
	646: "\x20\x01\x44\x00\x00\x00\x00\x00\x00\x00\x00\x63\x04\x40" + // if (number < 0)
		"\x41\x00\x20\x01\xbd\x41\x03\x20\x00\x10\x00\xa7\x0f\x0b", // return host(0, number, noticeCompare, bigint)

	// JS_CopyDataProperties copies nothing from a string, as in {...'ab'}.
	470: "\x20\x02\x42\x20\x87\x42\x79\x51\x04\x40" + // if (source is a string)
		"\x20\x00\x20\x01\x20\x00\x20\x02\x10\xb8\x03\x22\x02" + // status = JS_CopyDataProperties(ctx, target, source = JS_ToObject(ctx, source),
		"\x20\x03\x20\x04\x10\xd6\x03" + // excluded, setprop)
		"\x20\x00\x20\x02\x10\x98\x02\x0f\x0b", // JS_FreeValue(ctx, source); return status
}

// A JSValue is a tag above a payload, or a double offset so as to avoid the tags.
const (
	valueSize = 8

	tagBigInt      = -9
	tagSymbol      = -8
	tagString      = -7
	tagObject      = -1
	tagInt         = 0
	tagBool        = 1
	tagNull        = 2
	tagUndefined   = 3
	tagException   = 6
	tagShortBigInt = 7

	doubleOffset = 0x7ff8000a << 32
	nan          = Value(1<<64 - 10<<32)
)

// Offsets into the guest's structures.
const (
	contextRuntime = 16
	contextRandom  = 264
	contextModules = 276 // a list head

	runtimeAtoms   = 60
	runtimeClasses = 76
	runtimeJobs    = 180 // a list head

	classSize = 24
	className = 4

	objectFlags    = 5
	objectClass    = 6
	objectShape    = 16
	objectValues   = 20 // one slot for each of the shape's properties
	objectBytecode = 32
	objectOpaque   = 32
	arrayValues    = 36
	arrayCount     = 40

	promiseHandled = 20 // a byte
	promiseResult  = 24

	shapeCount      = 32
	shapePrototype  = 44
	shapeProperties = 48
	propertySize    = 8 // flags in the top six bits of a word, then the atom

	stringLength   = 4 // the top bit is set for UTF-16, and clear for Latin-1
	stringAtomType = 8 // in the top two bits
	stringKind     = 8
	stringData     = 20
	sliceParent    = 20 // a slice has these two in place of its data
	sliceStart     = 24 // in bytes

	bigIntLength = 4
	bigIntLimbs  = 8 // of 32 bits, in two's complement

	bytecodeSourceLength = 76

	// Where JS_Eval leaves the parser's pointer to its last token, below the top
	// of the stack. The column that a SyntaxError itself reports is stale.
	evalLastToken = 84
)

const (
	classObject = 1
	classArray  = 2
	classError  = 3

	flagFastArray = 1 << 3
	kindSlice     = 1 << 29

	propertyEnumerable = 1 << 28
	propertyComputed   = 3 << 30 // an accessor, or not yet initialised

	atomIsIndex    = 1 << 31
	atomTypeString = 1
)

// The compiled code of a regular expression.
const (
	regExpUnicodeSets   = 1 << 8                             // among the flags, which come first
	regExpResetCaptures = 14                                 // an instruction, which takes the first and the last
	regExpMarker        = "\x13\x13\x13\x13\x13\x13\x13\x12" // how a marker of package patterns starts
	regExpNonBoundary   = 0x13
)

// The format that JS_ReadObject reads.
const (
	binaryVersion = 21
	binaryMaxKeys = 1_000_000

	binaryNull   = 1
	binaryFalse  = 3
	binaryTrue   = 4
	binaryInt    = 5
	binaryDouble = 6
	binaryString = 7
	binaryObject = 8
	binaryArray  = 9
)
