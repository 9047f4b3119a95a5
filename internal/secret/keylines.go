package secret

import (
	"bytes"
	"regexp"
	"sync"
)

// KeyLines strikes private keys in PEM form from text that comes a line at a
// time, where each line may have something in front, as in a patch or a blame.
type KeyLines struct {
	inKey    bool // after the header of a private key, or a line that was struck
	struck   bool // the last line was
	inPublic bool // after the header of a certificate or the like
}

var keyMaterial = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9+/=]{24,}`) })

// Strike returns the next line, less any key material.
func (k *KeyLines) Strike(line []byte) []byte {
	const leftOut = "[private key left out]"
	follows := k.struck
	k.struck = false
	k.inPublic = k.inPublic && !bytes.HasPrefix(line, []byte("@@")) // a patch skips lines here
	if i := bytes.LastIndex(line, []byte("-----BEGIN ")); i >= 0 {
		private, ended := bytes.Contains(line[i:], []byte("PRIVATE KEY")), bytes.Contains(line[i:], []byte("-----END "))
		k.inKey, k.inPublic = private && !ended, !private && !ended
		if HasPrivateKey(line) {
			first := bytes.Index(line, []byte("-----BEGIN "))
			return append(line[:first:first], keyMaterial().ReplaceAllLiteral(line[first:], []byte(leftOut))...)
		}
		return line
	}
	text := bytes.TrimRight(line, "\r\n")
	if k.inKey { // source code may have each line in a string
		text = bytes.TrimSuffix(bytes.TrimRight(text, "\"'`,+ "), []byte(`\n`))
	}
	start := len(text)
	for start > 0 && isBase64(text[start-1]) {
		start--
	}
	for start < min(2, len(text)) && text[start] == '+' && len(text)-start != 64 && len(text)-start != 70 {
		start++ // the mark of an added line
	}
	run := text[start:]
	switch {
	case k.inKey && len(run) >= 24, follows && len(run) > 0 && len(run)%4 == 0 && start <= 2, follows && bytes.HasSuffix(run, []byte("=")) && len(run) > 2,
		!k.inPublic && looksLikeKey(run) && (start <= 2 || text[start-1] == ' ' || text[start-1] == '\t'):
		k.inKey, k.struck = true, true
		return append(append(line[:start:start], leftOut...), line[len(text):]...)
	case len(run) < 24 && len(bytes.Trim(text, "+- ")) > 0:
		k.inKey, k.inPublic = false, false
	}
	return line
}

// looksLikeKey recognises a full line of a key whose header is out of sight, by the widths of OpenSSL and OpenSSH.
func looksLikeKey(run []byte) bool {
	return (len(run) == 64 || len(run) == 70) && bytes.ContainsAny(run, "GHIJKLMNOPQRSTUVWXYZ") &&
		bytes.ContainsAny(run, "ghijklmnopqrstuvwxyz") && mixedLikeRandom(run)
}

// mixedLikeRandom tells base64 from a long name in camel case, which has few capitals and digits.
func mixedLikeRandom(run []byte) bool {
	others := 0
	for _, c := range run {
		if c < 'a' {
			others++
		}
	}
	return others > len(run)/3
}

func isBase64(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '/' <= c && c <= '9' || c == '+' || c == '='
}
