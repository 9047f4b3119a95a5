package wat

var valueTypes = map[string]string{"i32": "\x7f", "i64": "\x7e", "f64": "\x7c"}

const opEnd = "\x0b"

// What an instruction takes besides its operands on the stack.
const (
	takesNothing = iota
	takesBlock
	takesArm // of an if
	takesOffset
	takesConstant
	takesLabel
	takesLocal
	takesFunction
)

type instruction struct {
	code  string
	takes int
}

// instructions has those that are in use. No block gives a result.
var instructions = map[string]instruction{
	"unreachable": {"\x00", takesNothing},
	"block":       {"\x02\x40", takesBlock},
	"loop":        {"\x03\x40", takesBlock},
	"if":          {"\x04\x40", takesBlock},
	"then":        {"", takesArm},
	"else":        {"\x05", takesArm},
	"br":          {"\x0c", takesLabel},
	"br_if":       {"\x0d", takesLabel},
	"return":      {"\x0f", takesNothing},
	"call":        {"\x10", takesFunction},
	"drop":        {"\x1a", takesNothing},
	"select":      {"\x1b", takesNothing},

	"local.get": {"\x20", takesLocal},
	"local.set": {"\x21", takesLocal},
	"local.tee": {"\x22", takesLocal},

	"i32.load":     {"\x28", takesOffset},
	"i64.load":     {"\x29", takesOffset},
	"i32.load8_u":  {"\x2d", takesOffset},
	"i32.load16_u": {"\x2f", takesOffset},
	"i32.store":    {"\x36", takesOffset},
	"i64.store":    {"\x37", takesOffset},
	"i32.store8":   {"\x3a", takesOffset},
	"i32.store16":  {"\x3b", takesOffset},
	"memory.grow":  {"\x40\x00", takesNothing},
	"memory.copy":  {"\xfc\x0a\x00\x00", takesNothing},
	"memory.fill":  {"\xfc\x0b\x00", takesNothing},

	"i32.const": {"\x41", takesConstant},
	"i64.const": {"\x42", takesConstant},

	"i32.eqz":  {"\x45", takesNothing},
	"i32.eq":   {"\x46", takesNothing},
	"i32.ne":   {"\x47", takesNothing},
	"i32.lt_u": {"\x49", takesNothing},
	"i32.gt_s": {"\x4a", takesNothing},
	"i32.gt_u": {"\x4b", takesNothing},
	"i32.le_u": {"\x4d", takesNothing},
	"i32.ge_u": {"\x4f", takesNothing},
	"i64.eq":   {"\x51", takesNothing},
	"i64.ne":   {"\x52", takesNothing},
	"i64.le_s": {"\x57", takesNothing},
	"i64.le_u": {"\x58", takesNothing},
	"f64.eq":   {"\x61", takesNothing},
	"f64.lt":   {"\x63", takesNothing},

	"i32.add":   {"\x6a", takesNothing},
	"i32.sub":   {"\x6b", takesNothing},
	"i32.mul":   {"\x6c", takesNothing},
	"i32.and":   {"\x71", takesNothing},
	"i32.or":    {"\x72", takesNothing},
	"i32.shl":   {"\x74", takesNothing},
	"i32.shr_u": {"\x76", takesNothing},
	"i64.add":   {"\x7c", takesNothing},
	"i64.sub":   {"\x7d", takesNothing},
	"i64.mul":   {"\x7e", takesNothing},
	"i64.rem_s": {"\x81", takesNothing},
	"i64.or":    {"\x84", takesNothing},
	"i64.xor":   {"\x85", takesNothing},
	"i64.shl":   {"\x86", takesNothing},
	"i64.shr_u": {"\x88", takesNothing},

	"i32.wrap_i64":        {"\xa7", takesNothing},
	"i64.extend_i32_u":    {"\xad", takesNothing},
	"f64.convert_i32_s":   {"\xb7", takesNothing},
	"f64.convert_i64_s":   {"\xb9", takesNothing},
	"i64.trunc_sat_f64_s": {"\xfc\x06", takesNothing},
	"i64.reinterpret_f64": {"\xbd", takesNothing},
}
