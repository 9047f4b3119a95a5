// Package viewer is the pages that show runs in a browser. They are a client of the HTTP API.
package viewer

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
)

//go:embed pages
var pages embed.FS

// policy lets the page load its own files and call its own server. With Trusted
// Types required and no policy allowed, no string can be parsed as markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Handler serves the pages, which hold no data and so need no token.
//
// The index is at the root, and a browser checks it on every visit. The other
// files are in a folder named by the hash of them all. So they can be cached for
// good, and a browser never runs a mixture of two versions.
func Handler() http.Handler { return http.HandlerFunc(serve) }

func serve(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	header.Set("Cache-Control", "no-cache")

	site := loadSite()
	name := strings.TrimPrefix(r.URL.Path, "/")
	content, found := site.files[name]
	switch {
	case !found:
		http.NotFound(w, r)
		return
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "405 method not allowed", http.StatusMethodNotAllowed)
		return
	case name != "":
		header.Set("Cache-Control", "max-age=31536000, immutable")
	}
	header.Set("Content-Type", contentType(name))
	header.Set("ETag", `"`+site.version+`"`)
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// contentType does not ask package mime, whose answers depend on the machine's settings.
func contentType(name string) string {
	switch path.Ext(name) {
	case ".js":
		return "text/javascript; charset=utf-8"
	case ".css":
		return "text/css; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	}
	return "text/html; charset=utf-8"
}

type site struct {
	version string
	files   map[string][]byte // by path, without its first slash
}

// loadSite waits for the first request, so that commands that serve nothing do not pay for it.
var loadSite = sync.OnceValue(func() site {
	sources, hash := map[string][]byte{}, sha256.New()
	err := fs.WalkDir(pages, "pages", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := pages.ReadFile(name)
		sources[strings.TrimPrefix(name, "pages/")] = content
		fmt.Fprintf(hash, "%s %d %s", name, len(content), content)
		return err
	})
	if err != nil {
		panic(err) // embedded files can always be read
	}
	s := site{version: fmt.Sprintf("%x", hash.Sum(nil)[:6]), files: map[string][]byte{}}
	for name, content := range sources {
		if name == "index.html" {
			s.files[""] = bytes.ReplaceAll(content, []byte("VERSION"), []byte(s.version))
		} else {
			s.files[s.version+"/"+name] = content
		}
	}
	return s
})
