// Package viewer is the pages that show runs in a browser. They are a client of the HTTP API.
package viewer

import "net/http"

// Handler serves the pages, which hold no data and so need no token.
func Handler() http.Handler { return http.NotFoundHandler() }
