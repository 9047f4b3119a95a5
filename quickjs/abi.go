package quickjs

// Everything that depends on the exact binary is in this file and in the folder
// amendments, and a wrong number fails this package's tests. The binary is
// quickjs-ng, from some time after 0.10.1, built for wasm32.
const guestSHA256 = "88fcbeead33cca3ec8394feb0fb3eec8047ec9ac5062aba7a63799cee11989b7"

// guestFunctions is how many functions it has, with its imports.
const guestFunctions = 1162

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
	fnRunGC
	fnReallocate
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
	fnReallocate:          250,  // js_realloc_rt, which counts what it allocates
	fnRunGC:               273,  // JS_RunGC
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

// callArguments is where the host puts the arguments of a call. It is in the
// guest's own C stack, which the sandbox has replaced.
const callArguments = 0x20410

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

// The allocator, which is dlmalloc. Its heap is a row of chunks, of which the last is the top.
const (
	// The addresses of its state.
	mallocTopSize   = 97168
	mallocTop       = 97180
	mallocFootprint = 97588
	mallocSegment   = 97604

	segmentBase = 0
	segmentSize = 4
	segmentNext = 8

	firstChunk    = 8  // where, in a segment
	topFooter     = 56 // the size of what follows the top
	smallestChunk = 16
	chunkHead     = 4  // its size and its flags
	chunkHeader   = 32 // the most that a free chunk uses of itself

	chunkFollowsUsed = 1
	chunkUsed        = 2
	chunkFlags       = 7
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
