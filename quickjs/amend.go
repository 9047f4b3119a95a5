package quickjs

import (
	"embed"
	"io/fs"

	"github.com/corral-run/corral/quickjs/internal/wat"
)

//go:embed amendments/*.wat
var amendmentFiles embed.FS

// amendments assembles the code that mends the guest from within.
func amendments() (wat.Amendments, error) {
	names, _ := fs.Glob(amendmentFiles, "*/*") // fails only for a bad pattern
	var source []byte
	for _, name := range names {
		text, err := amendmentFiles.ReadFile(name)
		if err != nil {
			return wat.Amendments{}, err
		}
		source = append(source, text...)
	}
	return wat.Assemble(string(source), guestFunctions, sharedNumbers)
}

// sharedNumbers are those of abi.go that the amendments use too.
var sharedNumbers = map[string]int64{
	"malloc": int64(functionIndex[fnMalloc]), "free": int64(functionIndex[fnFree]),
	"JS_FreeValue": int64(functionIndex[fnFreeValue]), "JS_Call": int64(functionIndex[fnCall]),
	"js_compile_regexp": int64(functionIndex[fnCompileRegExp]), "js_realloc_rt": int64(functionIndex[fnReallocate]),

	"noticeRejection": noticeRejection, "noticeRegExp": noticeRegExp, "noticeDate": noticeDate, "noticeCompare": noticeCompare,

	"valueSize": valueSize, "tagString": tagString, "tagObject": tagObject, "tagInt": tagInt,
	"tagBigInt": tagBigInt, "tagShortBigInt": tagShortBigInt, "doubleOffset": doubleOffset,
	"undefined": int64(Undefined), "null": int64(Null), "exception": tagException << 32,

	"contextRuntime": contextRuntime, "promiseHandled": promiseHandled, "promiseResult": promiseResult,
	"objectClass": objectClass, "objectShape": objectShape, "objectValues": objectValues, "objectOpaque": objectOpaque,
	"objectFlags": objectFlags, "classArray": classArray, "flagFastArray": flagFastArray, "arrayValues": arrayValues, "arrayCount": arrayCount,
	"shapeCount": shapeCount, "shapePrototype": shapePrototype, "shapeProperties": shapeProperties, "propertySize": propertySize,
	"stringLength": stringLength, "stringKind": stringKind, "stringAtomType": stringAtomType, "stringData": stringData,
	"kindSlice": kindSlice, "sliceParent": sliceParent, "sliceStart": sliceStart,
	"regExpUnicodeSets": regExpUnicodeSets,
}
