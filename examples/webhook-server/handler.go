package main

import (
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"net/http"
)

const (
	apiVersion     = "webhook.nodecleanup.dev/v1"
	largestRequest = 4 << 20
)

type object = map[string]any

// request holds the fields of both calls that this server uses. It has no cache for direct to go past.
type request struct {
	APIVersion  string   `json:"apiVersion"`
	Scope       string   `json:"scope"`
	ProviderIDs []string `json:"providerIDs"`
}

type handler struct{ inventoryFile, tokenFile string }

func (h handler) routes() http.Handler {
	mux := http.NewServeMux()
	for path, answer := range map[string]func(request, *inventory) object{"/v1/lookup": lookup, "/v1/list": list} {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(w, r.Body, largestRequest)
			status, reply := h.respond(r, answer)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			if err := json.NewEncoder(w).Encode(reply); err != nil {
				log.Printf("sending a reply: %v", err)
			}
		})
	}
	return mux
}

func (h handler) respond(r *http.Request, answer func(request, *inventory) object) (status int, reply object) {
	token, err := readToken(h.tokenFile)
	if err != nil {
		log.Print(err)
		return http.StatusInternalServerError, object{"message": "the server cannot read its token file"}
	}
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
		return http.StatusUnauthorized, object{"message": "wrong token"}
	}
	var asked request
	if json.NewDecoder(r.Body).Decode(&asked) != nil || asked.APIVersion != apiVersion {
		return http.StatusBadRequest, object{"message": "expected JSON with the apiVersion " + apiVersion}
	}
	machines, err := readInventory(h.inventoryFile)
	switch {
	case err != nil:
		return http.StatusServiceUnavailable, object{"message": err.Error()}
	case asked.Scope != machines.Scope:
		return http.StatusBadRequest, object{"message": fmt.Sprintf("this inventory's scope is %q", machines.Scope)}
	}
	return http.StatusOK, answer(asked, machines)
}

func lookup(asked request, machines *inventory) object {
	results := []object{}
	for _, id := range asked.ProviderIDs {
		switch machine := maps.Clone(machines.find(id)); {
		case machine != nil:
			machine["providerID"] = id
			results = append(results, object{"providerID": id, "outcome": "Found", "machine": machine})
		case machines.Complete:
			results = append(results, object{"providerID": id, "outcome": "Absent"})
		default:
			results = append(results, object{"providerID": id, "outcome": "Unknown", "message": "the inventory file is not marked complete"})
		}
	}
	return object{"apiVersion": apiVersion, "results": results}
}

func list(_ request, machines *inventory) object {
	return object{"apiVersion": apiVersion, "machines": machines.Machines, "complete": machines.Complete}
}
