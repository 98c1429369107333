package disaster

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"net/netip"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

const timestampLayout = "2006-01-02T15:04:05"

var (
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`)
	// rememberedAt matches the Unix time at which a machine was remembered.
	rememberedAt = regexp.MustCompile(`"at":\d+`)
)

// replayer creates stored objects in a new cluster.
type replayer struct {
	t    *testing.T
	pool *testbed.Pool
	// age is how long ago the objects were stored.
	age time.Duration
	// renamed holds pairs of an old and a new text. The API server gives each Node a new UID, which its record's name holds too.
	renamed []string
	members map[string]*testbed.Member
}

// replay creates the objects of a file as if the first time in it were now. It returns the Nodes by name, deleted ones included.
// It starts no kubelet and no machine.
func replay(t *testing.T, pool *testbed.Pool, path string) map[string]*testbed.Member {
	file, err := os.ReadFile(path)
	testbed.Must(t, err)
	storedAt, err := time.Parse(timestampLayout, string(timestamp.Find(file)))
	testbed.Must(t, err)

	r := &replayer{t: t, pool: pool, age: time.Since(storedAt).Truncate(time.Second), members: map[string]*testbed.Member{}}
	for document := range strings.SplitSeq(string(file), "\n---\n") {
		stored := &unstructured.Unstructured{}
		testbed.Must(t, yaml.Unmarshal([]byte(r.bringUpToDate(document)), stored))
		switch stored.GetKind() {
		case "Node":
			r.createNode(stored)
		case "ConfigMap":
			r.bringMachinesUpToDate(stored)
			r.create(stored)
		case "NodeCleanup":
			r.createWithStatus(stored)
			r.noteDeletedNode(stored)
		case "NodeCleanupPolicy":
			r.createWithStatus(stored)
		default:
			r.create(stored)
		}
	}
	return r.members
}

// bringUpToDate moves the times in a text up to the present, and puts in the new UIDs of the Nodes so far.
func (r *replayer) bringUpToDate(text string) string {
	text = timestamp.ReplaceAllStringFunc(text, func(match string) string {
		then, err := time.Parse(timestampLayout, match)
		testbed.Must(r.t, err)
		return then.Add(r.age).Format(timestampLayout)
	})
	text = rememberedAt.ReplaceAllStringFunc(text, func(match string) string {
		then, err := strconv.ParseInt(strings.TrimPrefix(match, `"at":`), 10, 64)
		testbed.Must(r.t, err)
		return `"at":` + strconv.FormatInt(then+int64(r.age.Seconds()), 10)
	})
	return strings.NewReplacer(r.renamed...).Replace(text)
}

// bringMachinesUpToDate edits the stored JSON as text, so that today's types have no part in what the operator is given.
func (r *replayer) bringMachinesUpToDate(configMap *unstructured.Unstructured) {
	field := []string{"binaryData", "machines.json.gz"}
	encoded, found, err := unstructured.NestedString(configMap.Object, field...)
	testbed.Must(r.t, err)
	if !found {
		return
	}
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	testbed.Must(r.t, err)
	machines, err := io.ReadAll(reader)
	testbed.Must(r.t, err)

	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err = io.WriteString(writer, r.bringUpToDate(string(machines)))
	testbed.Must(r.t, err)
	testbed.Must(r.t, writer.Close())
	testbed.Must(r.t, unstructured.SetNestedField(configMap.Object, base64.StdEncoding.EncodeToString(zipped.Bytes()), field...))
}

// create validates strictly, which refuses a field that the CRD would drop.
func (r *replayer) create(stored *unstructured.Unstructured) *unstructured.Unstructured {
	created := stored.DeepCopy()
	testbed.Must(r.t, r.pool.Client.Create(r.t.Context(), created, client.FieldValidation("Strict")))
	return created
}

func (r *replayer) createWithStatus(stored *unstructured.Unstructured) {
	created := r.create(stored)
	created.Object["status"] = stored.Object["status"]
	testbed.Must(r.t, r.pool.Client.Status().Update(r.t.Context(), created, client.FieldValidation("Strict")))
}

func (r *replayer) createNode(stored *unstructured.Unstructured) {
	node := &corev1.Node{}
	testbed.Must(r.t, runtime.DefaultUnstructuredConverter.FromUnstructured(r.create(stored).Object, node))
	r.renamed = append(r.renamed,
		string(stored.GetUID()), string(node.UID),
		v1alpha1.RecordName(node.Name, stored.GetUID()), v1alpha1.RecordName(node.Name, node.UID),
	)
	// A kubelet registers its Node with no version.
	node.ResourceVersion = ""
	r.members[node.Name] = &testbed.Member{Name: node.Name, Machine: machineOf(node), Node: node, Pool: r.pool}
}

func (r *replayer) noteDeletedNode(stored *unstructured.Unstructured) {
	var record v1alpha1.NodeCleanup
	testbed.Must(r.t, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &record))
	name := record.Spec.NodeName
	if r.members[name] == nil {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: record.Spec.NodeUID}}
		r.members[name] = &testbed.Member{Name: name, Node: node, Pool: r.pool}
	}
}

// machineOf returns the machine that a stored Node ran on. The doubles derive a machine's address from its number.
func machineOf(node *corev1.Node) doubles.Machine {
	address := netip.MustParseAddr(node.Status.Addresses[0].Address).As4()
	return doubles.NewMachine(int(address[2])<<8 | int(address[3]))
}
