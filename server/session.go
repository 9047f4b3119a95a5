package server

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/corral-run/corral/internal/httpd"
)

const sessionLength = 7 * 24 * time.Hour

var sameOrigin http.CrossOriginProtection

// authenticate finds the account of a request's token, or else of its cookie.
func (s *Server) authenticate(r *http.Request) (who *account, err error) {
	// The check passes any GET, as harmless. Here even reading is not for another site's page.
	probe := *r
	probe.Method = http.MethodPost
	if sameOrigin.Check(&probe) != nil {
		return nil, refusal(http.StatusForbidden, "requests from another site's pages are refused")
	}
	if r.Header.Get("Authorization") != "" {
		who = s.keys.Find(httpd.Bearer(r))
	} else if cookie, err := r.Cookie(cookieName(r)); err == nil {
		who = s.keys.FindPass(cookie.Value)
	}
	switch {
	case who != nil:
		return who, nil
	case s.localToken != "":
		return nil, refusal(http.StatusUnauthorized, "open the address that corral ui printed, which has its token")
	}
	return nil, refusal(http.StatusUnauthorized, "this needs a tenant's bearer token")
}

// cookieName has the port, since browsers keep one jar for all of a host's.
func cookieName(r *http.Request) string { return "corral" + (&url.URL{Host: r.Host}).Port() }

// setCookie signs a browser in with a token, or with "" signs it out.
func setCookie(w http.ResponseWriter, r *http.Request, token string) {
	cookie := &http.Cookie{ //nolint:gosec // a Secure cookie would not be sent back over plain HTTP
		Name: cookieName(r), Path: "/", MaxAge: -1, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:"), // TLS may end at a load balancer
	}
	if token != "" {
		cookie.Value, cookie.MaxAge = httpd.Pass(token, time.Now().Add(sessionLength)), int(sessionLength.Seconds())
	}
	http.SetCookie(w, cookie)
}

func (x *exchange) showSession() error {
	return x.ok(map[string]any{"tenant": x.tenant, "local": x.server.localToken != ""})
}

func (x *exchange) signIn() error {
	token := httpd.Bearer(x.r)
	if token == "" {
		return refusal(http.StatusUnauthorized, "a cookie cannot renew itself; sign in with the token")
	}
	setCookie(x.w, x.r, token)
	return x.showSession()
}

func (x *exchange) signOut() error {
	setCookie(x.w, x.r, "")
	x.w.WriteHeader(http.StatusNoContent)
	return nil
}
