package api

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// tokenHeader is where OpenStack's clients put a token.
const tokenHeader = "X-Auth-Token"

// requireToken turns a request away before its body is read.
func requireToken(api huma.API, token string) func(huma.Context, func(huma.Context)) {
	// Hashes have one length, so the comparison does not tell the token's.
	wanted := sha256.Sum256([]byte(token))
	return func(ctx huma.Context, next func(huma.Context)) {
		offered := offeredToken(ctx)
		hash := sha256.Sum256([]byte(offered))
		if offered != "" && subtle.ConstantTimeCompare(hash[:], wanted[:]) == 1 {
			next(ctx)
			return
		}
		detail := "the token is wrong"
		if offered == "" {
			detail = "the request has no token"
		}
		ctx.SetHeader("WWW-Authenticate", `Bearer realm="flowpact"`)
		_ = huma.WriteErr(api, ctx, http.StatusUnauthorized, detail) // huma logs a failed write.
	}
}

func offeredToken(ctx huma.Context) string {
	if scheme, token, _ := strings.Cut(ctx.Header("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ctx.Header(tokenHeader)
}
