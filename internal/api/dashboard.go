package api

import "net/http"

// mountDashboard adds the pages, which need no token.
func mountDashboard(*http.ServeMux) {}
