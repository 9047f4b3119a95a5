package secret

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// FilePatterns match the names of files and folders that hold credentials.
var FilePatterns = []string{
	".env", ".env.*", "*.env", ".envrc", ".dev.vars",
	"*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx",
	"id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk",
	".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", ".vault-token",
	"credentials.json", ".credentials.json", "*.tfstate", "*.tfstate.backup",
	".ssh", ".gnupg", ".aws", ".azure", ".kube",
}

// templates stand in repositories to show what a secret file would hold.
var templates = []string{".env.example", ".env.sample", ".env.template"}

// IsFileName reports whether a file or folder of this name holds credentials.
func IsFileName(name string) bool {
	name = strings.ToLower(name)
	return !slices.Contains(templates, name) && slices.ContainsFunc(FilePatterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// privateKey needs key material after the header, so that code which only
// mentions the header can still be read.
var privateKey = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?s:.){5,160}?[A-Za-z0-9+/]{48}`)
})

// HasPrivateKey reports whether content holds a private key in PEM form.
func HasPrivateKey(content []byte) bool { return privateKey().Match(content) }
