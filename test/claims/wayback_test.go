package claims

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/test/localstorage"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// wayBack returns the manual's commands for each claim, and those for the pod. The block before them only sets the example's variables.
func wayBack(t *testing.T) (forEachClaim, forThePod string) {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(bed.Root, "docs", "local-volumes.md"))
	testbed.Must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## The way back\n")
	blocks := shellBlock.FindAllStringSubmatch(section, -1)
	if len(blocks) != 3 {
		t.Fatalf("the way back has %d blocks of commands, want 3", len(blocks))
	}
	return blocks[1][1], blocks[2][1]
}

func TestTheManualsWayBackGivesAPodItsOldVolumes(t *testing.T) {
	pool := newPool(t)
	db := pool.StartDatabase(localstorage.LocalPath)
	pool.Apply(db.DeleteClaims)
	lost := db.Replicas[1]
	host := db.HostOf(lost)
	host.Destroy()
	db.AwaitMoved(lost)
	db.AwaitRetained(lost)
	standIn := db.AwaitRunning("db-1")

	// A new machine has the old one's name, and its disk.
	pool.Live(strings.TrimPrefix(host.Name, pool.Name+"-"), testbed.RunsPods)
	forEachClaim, forThePod := wayBack(t)
	for _, claim := range lost.Claims {
		shell(t, forEachClaim, "NAMESPACE="+db.Namespace, "CLAIM="+claim.Name, "OLD="+claim.Spec.VolumeName)
	}
	shell(t, forThePod, "NAMESPACE="+db.Namespace, "POD=db-1")

	back := db.AwaitRunning("db-1")
	if back.Node() != host.Name {
		t.Errorf("the pod runs on %s, want %s", back.Node(), host.Name)
	}
	if !maps.Equal(volumesOf(back), volumesOf(lost)) {
		t.Errorf("the pod has the volumes %v, want %v", volumesOf(back), volumesOf(lost))
	}
	db.AwaitRetained(standIn)
	awaitNoLeftovers(host)
}

func volumesOf(replica localstorage.Replica) map[string]string {
	volumes := map[string]string{}
	for _, claim := range replica.Claims {
		volumes[claim.Name] = claim.Spec.VolumeName
	}
	return volumes
}
