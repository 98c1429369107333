package openstackdouble

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

type object = map[string]any

// named is a user, project or credential in a request: by id, or by name within its owner.
type named struct {
	ID, Name, Password, Secret string
	Domain, User               *named
}

func (n *named) is(id, name string) bool {
	if n == nil || n.ID != "" {
		return n != nil && n.ID == id
	}
	return n.Name == name && n.Domain != nil && (n.Domain.ID == "default" || n.Domain.Name == "Default")
}

type loginRequest struct {
	Auth struct {
		Identity struct {
			Methods    []string
			Password   struct{ User named }
			Credential named `json:"application_credential"`
		}
		Scope *struct {
			Project *named
			Trust   *named `json:"OS-TRUST:trust"`
		}
	}
}

func (l *loginRequest) check(secret, password string) (authentic, scoped bool) {
	identity, scope := l.Auth.Identity, l.Auth.Scope
	if slices.Contains(identity.Methods, "application_credential") {
		credential := identity.Credential
		known := credential.ID == CredentialID || credential.Name == UserName && credential.User.is(UserID, UserName)
		// An application credential brings its own scope, and may ask for none.
		return known && credential.Secret == secret && scope == nil, true
	}
	user := identity.Password.User
	authentic = user.is(UserID, UserName) && user.Password == password
	if scope == nil {
		return authentic, false
	}
	return authentic && (scope.Project.is(ProjectID, ProjectName) || scope.Trust.is(TrustID, "")), true
}

func (d *Double) login(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	d.logins++
	quirks, secret, id := d.quirks, d.secret, d.token
	d.mu.Unlock()

	var request loginRequest
	if json.NewDecoder(r.Body).Decode(&request) != nil || quirks.KeystoneStatus != 0 {
		keystoneError(w, cmp.Or(quirks.KeystoneStatus, http.StatusBadRequest))
		return
	}
	authentic, scoped := request.check(secret, cmp.Or(quirks.Password, secret))
	if d.refuse(w, authentic) {
		return
	}
	domain := object{"id": "default", "name": "Default"}
	token := object{
		"methods":    request.Auth.Identity.Methods,
		"expires_at": time.Now().Add(time.Hour).UTC().Format("2006-01-02T15:04:05.000000Z"),
		"user":       object{"id": UserID, "name": UserName, "domain": domain},
	}
	if scoped {
		token["project"] = object{"id": ProjectID, "name": ProjectName, "domain": domain}
		token["roles"] = []object{{"id": "1", "name": "reader"}}
		token["catalog"] = d.catalog()
	}
	w.Header().Set("X-Subject-Token", id)
	doubles.WriteJSON(w, http.StatusCreated, object{"token": token})
}

func (d *Double) catalog() []object {
	endpoint := func(region, kind, path string) object {
		return object{"id": region + kind, "interface": kind, "region": region, "region_id": region, "url": d.server.URL + path}
	}
	return []object{
		{"type": "identity", "name": "keystone", "endpoints": []object{endpoint(Region, "public", "/identity")}},
		{"type": "compute", "name": "nova", "endpoints": []object{
			endpoint(Region, "admin", "/unreachable"),
			endpoint(Region, "public", "/"+Region+"/v2.1"),
			endpoint(Region, "internal", "/"+Region+"/v2.1/"),
			endpoint(SecondRegion, "public", "/"+SecondRegion+"/v2.1"),
		}},
	}
}

func keystoneError(w http.ResponseWriter, status int) {
	doubles.WriteJSON(w, status, object{"error": object{"code": status, "title": http.StatusText(status), "message": "The request failed."}})
}
