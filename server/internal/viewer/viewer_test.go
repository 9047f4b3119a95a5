package viewer_test

import (
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/corral-run/corral/server/internal/viewer"
)

func request(method, path, etag string) *httptest.ResponseRecorder {
	req := httptest.NewRequest(method, path, nil)
	req.Header.Set("If-None-Match", etag)
	res := httptest.NewRecorder()
	viewer.Handler().ServeHTTP(res, req)
	return res
}

func TestTheIndexIsCheckedOnEveryVisitAndItsFilesAreCachedForGood(t *testing.T) {
	index := request(http.MethodGet, "/", "")
	require.Equal(t, http.StatusOK, index.Code)
	assert.Equal(t, "no-cache", index.Header().Get("Cache-Control"))
	assert.Equal(t, http.StatusNotModified, request(http.MethodGet, "/", index.Header().Get("ETag")).Code)
	assert.Equal(t, http.StatusOK, request(http.MethodGet, "/", `"an older version"`).Code)

	types := map[string]string{"js": "text/javascript; charset=utf-8", "css": "text/css; charset=utf-8", "svg": "image/svg+xml"}
	links := regexp.MustCompile(`(?:src|href)="([^#"]+\.(\w+))"`).FindAllStringSubmatch(index.Body.String(), -1)
	require.NotEmpty(t, links)
	for _, link := range links {
		assert.Regexp(t, `^[0-9a-f]{12}/`, link[1], "it is relative, and has the version")
		file := request(http.MethodGet, "/"+link[1], "")
		assert.Equal(t, http.StatusOK, file.Code, link[1])
		assert.Equal(t, types[link[2]], file.Header().Get("Content-Type"))
		assert.Contains(t, file.Header().Get("Cache-Control"), "immutable")
	}
}

func TestNothingElseIsServedOrCached(t *testing.T) {
	for _, path := range []string{"/main.js", "/000000000000/main.js", "/index.html", "/pages/", "/../viewer.go"} {
		res := request(http.MethodGet, path, "")
		assert.Equal(t, http.StatusNotFound, res.Code, path)
		assert.Equal(t, "no-cache", res.Header().Get("Cache-Control"), path)
	}
	assert.Equal(t, http.StatusMethodNotAllowed, request(http.MethodPost, "/", "").Code)
}

func TestThePolicyAllowsOnlyThePagesOwnFiles(t *testing.T) {
	header := request(http.MethodGet, "/", "").Header()
	policy := header.Get("Content-Security-Policy")
	for _, directive := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'", "trusted-types 'none'"} {
		assert.Contains(t, policy, directive)
	}
	assert.NotRegexp(t, `unsafe|\*|data:|blob:|https?:`, policy)
	assert.Equal(t, "nosniff", header.Get("X-Content-Type-Options"))
}
