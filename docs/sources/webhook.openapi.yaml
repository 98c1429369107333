openapi: 3.0.3
info:
  title: node-cleanup inventory webhook
  version: v1
  description: |
    node-cleanup asks your server whether machines exist, and deletes the Nodes of those that do not.
    Both calls only read. Each must be answered within 30 seconds, 32 MiB and 100,000 entries of lists in all.
    Redirects are not followed.
    Ignore fields that you do not know: v1 may gain optional ones.
servers:
  - url: https://inventory.example.com
    description: The key `url` of the source's Secret. It may have a path.
security:
  - bearer: []
paths:
  /v1/lookup:
    post:
      operationId: lookup
      summary: Say, for each providerID, whether its machine exists.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/LookupRequest"}
      responses:
        "200":
          description: One result for each providerID, in any order. An id with none, or with two, keeps its Node.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/LookupReply"}
        "429": {$ref: "#/components/responses/Throttled"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/list:
    post:
      operationId: list
      summary: List every machine in the scope, stopped ones included. Called only for a source with matchBy.
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/ListRequest"}
      responses:
        "200":
          description: One page. A list may have up to 1,000 pages and 100,000 machines.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/ListReply"}
        "429": {$ref: "#/components/responses/Throttled"}
        default: {$ref: "#/components/responses/Failure"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  responses:
    Throttled:
      description: No call is made until Retry-After (at most an hour), or for a minute if it is missing.
      headers:
        Retry-After:
          description: Seconds, or an HTTP date.
          schema: {type: string}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Failure"}
    Failure:
      description: Any status but 200, a 404 too, keeps every Node that was asked about.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Failure"}
  schemas:
    APIVersion:
      type: string
      enum: [webhook.nodecleanup.dev/v1]
    Scope:
      type: string
      maxLength: 253
      description: The source's `scope`, if it has one. Answer a scope that you do not know with an error, never with absence.
    ProviderID:
      type: string
      minLength: 1
      maxLength: 1024
      example: inventory://rack1-01
    LookupRequest:
      type: object
      required: [apiVersion, providerIDs, direct]
      properties:
        apiVersion: {$ref: "#/components/schemas/APIVersion"}
        scope: {$ref: "#/components/schemas/Scope"}
        providerIDs:
          type: array
          minItems: 1
          maxItems: 500
          uniqueItems: true
          description: Exactly as the Nodes have them, letter case included. Some are of healthy Nodes, to check that you can see those.
          items: {$ref: "#/components/schemas/ProviderID"}
        direct:
          type: boolean
          description: True just before a delete. Go past any cache.
    LookupReply:
      type: object
      required: [apiVersion, results]
      properties:
        apiVersion: {$ref: "#/components/schemas/APIVersion"}
        results:
          type: array
          items: {$ref: "#/components/schemas/Result"}
    Result:
      type: object
      required: [providerID, outcome]
      properties:
        providerID: {$ref: "#/components/schemas/ProviderID"}
        outcome:
          type: string
          enum: [Found, Absent, Unknown]
          description: |
            Found comes with `machine`, which repeats the providerID as it was asked.
            Absent has no `machine`, and states that there is none of that id. In any doubt, say Unknown.
        machine: {$ref: "#/components/schemas/Machine"}
        message:
          type: string
          description: Why the outcome is Unknown. Users see it. Keep it the same from call to call.
    ListRequest:
      type: object
      required: [apiVersion, keys]
      properties:
        apiVersion: {$ref: "#/components/schemas/APIVersion"}
        scope: {$ref: "#/components/schemas/Scope"}
        keys:
          type: array
          description: What Nodes will be matched by. The other keys may be left out of the machines.
          items: {type: string, enum: [Name, Address, SystemUUID]}
        pageToken:
          type: string
          description: The `nextPageToken` of the page before.
    ListReply:
      type: object
      required: [apiVersion, machines]
      properties:
        apiVersion: {$ref: "#/components/schemas/APIVersion"}
        machines:
          type: array
          items: {$ref: "#/components/schemas/Machine"}
        nextPageToken:
          type: string
          description: Set on every page but the last. Page by key, not by offset, or a deletion can hide another machine.
        complete:
          type: boolean
          description: |
            True on the last page only, to state that the pages together hold every machine in the scope.
            Without it, a Node that matches no machine is kept.
    Machine:
      type: object
      required: [providerID, state]
      description: |
        Leave out `names`, `addresses` or `systemUUID` if you do not know it: while such a machine is listed,
        and is not Terminated, no Node is deleted for a miss by that key. An empty value states that the machine has none.
      properties:
        providerID: {$ref: "#/components/schemas/ProviderID"}
        state:
          type: string
          example: Running
          description: |
            Running; Off (fully powered off); Suspended (paused or stopping); or Terminated (destroyed for good,
            which is believed with no witness). Any other word means that the machine exists.
        names:
          type: array
          items: {type: string}
        addresses:
          type: array
          description: IP addresses, or networks that are the machine's alone. 10.0.0.5/24 is read as 10.0.0.5.
          items: {type: string}
        systemUUID:
          type: string
          pattern: "^([0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12})?$"
          description: The SMBIOS UUID, in either byte order.
        created:
          type: string
          format: date-time
          description: Tells a new machine that took over a dead Node's address from the Node's own.
    Failure:
      type: object
      required: [message]
      properties:
        message:
          type: string
          description: Users see it.
