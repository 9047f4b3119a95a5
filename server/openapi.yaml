openapi: 3.1.0
info:
  title: corral
  version: "1"
  description: |
    Start, follow, answer and stop sandboxed JavaScript workflows and Ralph loops.
    A token belongs to one tenant, and sees only that tenant's runs. Any replica can serve any request.
    Names, labels, prompts, answers and messages come from scripts and agents: treat them as hostile text.
servers:
  - url: /v1
security:
  - token: []
paths:
  /runs:
    post:
      operationId: startRun
      summary: Start a workflow, or with an objective a Ralph loop
      description: Answers once the run is stored. From then on it survives the death of any replica. A request that holds one of the server's own secrets is refused.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Start" }
      responses:
        "201": { $ref: "#/components/responses/RunState" }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listRuns
      summary: List runs, the latest first
      parameters:
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 50 } }
        - { name: before, in: query, description: The id of the last run of the page before., schema: { type: string } }
        - name: state
          in: query
          description: Only runs in one of these states.
          schema: { type: array, items: { $ref: "#/components/schemas/State" } }
        - { name: search, in: query, description: "Part of a run's name, or the start of its id.", schema: { type: string } }
        - { name: asking, in: query, description: Only runs that wait for a person., schema: { type: boolean } }
      responses:
        "200":
          description: A page of runs.
          headers:
            Link: { $ref: "#/components/headers/Link" }
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Summary" } }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}:
    parameters:
      - $ref: "#/components/parameters/RunId"
    get:
      operationId: getRun
      summary: Show a run, with its open questions, its result and a page of its calls
      description: A page also ends once its prompts and answers pass 8 MiB.
      parameters:
        - { name: limit, in: query, description: "How many calls to give at most. With 0, this is the cheap way to poll.", schema: { type: integer, minimum: 0, maximum: 1000, default: 100 } }
        - { name: after, in: query, description: The seq of the last call of the page before., schema: { type: integer, minimum: 0 } }
      responses:
        "200":
          description: The run.
          headers:
            Link: { $ref: "#/components/headers/Link" }
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Run" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteRun
      summary: Delete the script, args, prompts, answers and result of a run that is not live
      description: Its record and its usage stay, and one that is interrupted is cancelled. Runs that retry each other share their content, and all lose it.
      responses:
        "200":
          description: It is deleted.
          content:
            application/json:
              schema:
                type: object
                required: [deleted]
                properties:
                  deleted: { type: string, description: The run's id. }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/calls/{seq}:
    parameters:
      - $ref: "#/components/parameters/RunId"
      - { name: seq, in: path, required: true, schema: { type: integer, minimum: 1 } }
    get:
      operationId: getCall
      summary: Show one call, with its transcript
      responses:
        "200":
          description: The call.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Call" }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/request:
    parameters:
      - $ref: "#/components/parameters/RunId"
    get:
      operationId: getRequest
      summary: Show what a run was started with
      responses:
        "200":
          description: The request.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Request" }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/attempts:
    parameters:
      - $ref: "#/components/parameters/RunId"
    get:
      operationId: listAttempts
      summary: List the runs that retry each other, this one included, the oldest first
      responses:
        "200":
          description: The runs.
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Summary" } }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/events:
    parameters:
      - $ref: "#/components/parameters/RunId"
    get:
      operationId: followEvents
      summary: Follow a run's events, from its start to its end
      description: |
        Server-sent events. The data of each is an Event. The stream goes on while a run is interrupted and recovered.
        If it closes before the end event, connect again, to any replica, with the last id that you got.
      parameters:
        - { name: Last-Event-ID, in: header, schema: { type: string } }
      responses:
        "200":
          description: The events.
          content:
            text/event-stream:
              schema: { $ref: "#/components/schemas/Event" }
        "204":
          description: You have had the end event.
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/changes:
    parameters:
      - $ref: "#/components/parameters/RunId"
    get:
      operationId: followChanges
      summary: Keep a picture of a run up to date
      description: |
        Server-sent events. The data of each is a Change. A connection begins with the whole run, in one change or a few,
        and each later one has what has changed. The stream closes after one that has a result. If it closes sooner, connect again and start afresh.
      responses:
        "200":
          description: The changes.
          content:
            text/event-stream:
              schema: { $ref: "#/components/schemas/Change" }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/cancel:
    parameters:
      - $ref: "#/components/parameters/RunId"
    post:
      operationId: cancelRun
      summary: Cancel a run
      description: Waits a few seconds for it to stop. A run that has ended stays as it is.
      responses:
        "200": { $ref: "#/components/responses/RunState" }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/resume:
    parameters:
      - $ref: "#/components/parameters/RunId"
    post:
      operationId: resumeRun
      summary: Go on with a run, without paying for the same answers again
      description: |
        An interrupted run is recovered under its own id, one that has ended is retried under a new id, and a live one is left alone.
        To change its script or args, start a run with resumeFromRunId.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        content:
          application/json:
            schema:
              title: Resumption
              type: object
              properties:
                tokenBudget: { type: integer, minimum: 1 }
                maxRounds: { type: integer, minimum: 1 }
      responses:
        "200": { $ref: "#/components/responses/RunState" }
        default: { $ref: "#/components/responses/Error" }
  /runs/{id}/answer:
    parameters:
      - $ref: "#/components/parameters/RunId"
    post:
      operationId: answerQuestion
      summary: Give a person's answer to a question, or approve a call of a function
      description: An answer that does not fit is refused, and the question stays open. The first that does wins, and later ones get 409.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Answer" }
      responses:
        "200":
          description: The answer is stored.
          content:
            application/json:
              schema:
                type: object
                required: [runId, seq]
                properties:
                  runId: { type: string }
                  seq: { type: integer }
        default: { $ref: "#/components/responses/Error" }
  /functions:
    get:
      operationId: listFunctions
      summary: List the functions that the tenant's scripts can call
      responses:
        "200":
          description: The functions.
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Function" } }
        default: { $ref: "#/components/responses/Error" }
  /usage:
    get:
      operationId: getUsage
      summary: Give the tokens and cost of a period, by tenant and model
      description: A tenant's token gets its own, and the operator's gets every tenant's. Usage is kept by the hour.
      parameters:
        - { name: from, in: query, description: "A whole hour. The default is the start of this month, in UTC.", schema: { type: string, format: date-time } }
        - { name: to, in: query, description: "A whole hour, which is not included. The default is the next one.", schema: { type: string, format: date-time } }
      responses:
        "200":
          description: The usage.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Bill" }
        default: { $ref: "#/components/responses/Error" }
  /session:
    get:
      operationId: getSession
      summary: Say whose token or cookie this is
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: signIn
      summary: Trade a token for a cookie, which a browser on the same origin can use in its place
      responses:
        "200": { $ref: "#/components/responses/Session" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: signOut
      summary: Clear the cookie
      responses:
        "204":
          description: It is cleared.
        default: { $ref: "#/components/responses/Error" }
components:
  securitySchemes:
    token: { type: http, scheme: bearer }
  parameters:
    RunId: { name: id, in: path, required: true, description: "A run's id, or a start of it that no other has.", schema: { type: string } }
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: Sent again with the same request, it gives the run that the first started. With another request it gets 422.
      schema: { type: string, maxLength: 255 }
  headers:
    Link:
      description: The address of the next page, with rel="next", if there is one.
      schema: { type: string }
  responses:
    Error:
      description: The request was refused. With 429 and 503, Retry-After says when to try again.
      content:
        application/json:
          schema:
            title: Refusal
            type: object
            required: [error]
            properties:
              error: { $ref: "#/components/schemas/Fault" }
    RunState:
      description: The run to follow, and its state.
      content:
        application/json:
          schema:
            title: RunState
            type: object
            required: [runId, state]
            properties:
              runId: { type: string }
              state: { $ref: "#/components/schemas/State" }
    Session:
      description: The caller.
      content:
        application/json:
          schema:
            title: Session
            type: object
            required: [tenant, local]
            properties:
              tenant: { type: string }
              local: { type: boolean, description: "The server shows one user their own runs, and has no sign-in page." }
  schemas:
    Start:
      type: object
      description: Give script, or name, or objective; or resumeFromRunId alone.
      properties:
        script: { type: string, description: "A workflow file with its `export const meta` header, or with meta the body of an async function." }
        meta: { $ref: "#/components/schemas/Meta" }
        name: { type: string, description: A saved workflow in the tenant's directory. }
        args: { description: "The script's args: an object, or for a script with a header any JSON." }
        objective: { type: string, description: What a Ralph loop is to achieve. }
        maxRounds: { type: integer, minimum: 1, description: A lower cap on the loop's rounds. }
        tokenBudget: { type: integer, minimum: 1, description: Ends the run once its agents have used this many tokens. }
        resumeFromRunId: { type: string, description: An earlier run whose answers are reused where they match. }
    Request:
      type: object
      required: [meta]
      properties:
        meta: { $ref: "#/components/schemas/Meta" }
        script: { type: string, description: The line of a fault counts in this. }
        args: {}
        objective: { type: string, description: "Of a Ralph loop, which has no script." }
        maxRounds: { type: integer }
        tokenBudget: { type: integer }
    Meta:
      type: object
      required: [name, description]
      properties:
        name: { type: string }
        description: { type: string }
        whenToUse: { type: string }
        phases:
          type: array
          items:
            title: DeclaredPhase
            type: object
            required: [title]
            properties:
              title: { type: string }
              detail: { type: string }
              provider: { type: string }
              model: { type: string }
    Answer:
      type: object
      required: [value]
      properties:
        seq: { type: integer, minimum: 1, description: The question's. It is needed only if several are open. }
        value: { description: "A string, or what fits the question's schema. An approval takes true or false." }
    State:
      type: string
      enum: [running, waiting, interrupted, completed, error, cancelled]
    Summary:
      type: object
      required: [runId, name, state, agentsStarted, agentsFailed, resumable]
      properties:
        runId: { type: string }
        name: { type: string }
        state: { $ref: "#/components/schemas/State" }
        resumedFrom: { type: string, description: The run that this one retries. }
        started: { type: string, format: date-time }
        until: { type: string, format: date-time, description: When a waiting run goes on by itself. }
        openQuestions: { type: integer }
        ended: { type: string, format: date-time }
        stopReason: { type: string }
        code: { type: string, description: That of its error. }
        status: { type: string, description: "How a Ralph loop ended: complete, blocked, budget-limited or stalled." }
        agentsStarted: { type: integer }
        agentsFailed: { type: integer }
        usage: { $ref: "#/components/schemas/Usage" }
        resumable: { type: boolean, description: "Its script, prompts and answers are kept." }
    Result:
      type: object
      required: [value, error]
      properties:
        value: { description: "What the script returned. It is null until then, and if it is not kept." }
        error:
          oneOf:
            - $ref: "#/components/schemas/Fault"
            - type: "null"
        errors: { type: array, items: { $ref: "#/components/schemas/LostError" } }
        dropped: { type: integer, description: Calls that the script returned without waiting for. }
        notes: { type: array, items: { type: string } }
    Run:
      allOf:
        - $ref: "#/components/schemas/Summary"
        - $ref: "#/components/schemas/Result"
        - type: object
          required: [calls]
          properties:
            args: { description: Only in a first page that has a limit above 0. }
            questions: { type: array, items: { $ref: "#/components/schemas/Question" } }
            calls: { type: array, items: { $ref: "#/components/schemas/Call" } }
            records:
              type: array
              description: The audit record of the run, and of this page's agents.
              items: { type: object, additionalProperties: true }
    Call:
      type: object
      required: [seq, kind, label, phase, state]
      properties:
        seq: { type: integer }
        kind: { type: string, enum: [agent, function, question, timer, workflow] }
        label: { type: string }
        phase: { type: string }
        state: { type: string, enum: [queued, running, waiting, completed, failed, cancelled] }
        replayed: { type: boolean, description: An earlier run's answer was reused. }
        asked: { type: string, format: date-time }
        started: { type: string, format: date-time }
        ended: { type: string, format: date-time }
        until: { type: string, format: date-time, description: When a timer is due. }
        retries: { type: integer, description: How often a model call was tried again. }
        restarts: { type: integer, description: How often it began again after the run was interrupted. }
        reason: { type: string, description: Why it failed. }
        message: { type: string }
        usage: { $ref: "#/components/schemas/Usage" }
        tools: { type: object, description: "How often an agent used each tool.", additionalProperties: { type: integer } }
        doing: { $ref: "#/components/schemas/Step" }
        question: { $ref: "#/components/schemas/Question" }
        prompt: { type: string, description: "An agent's prompt, or the JSON of a function's input." }
        options: {}
        answer: {}
        transcript: { type: array, items: { $ref: "#/components/schemas/Step" } }
    Step:
      type: object
      required: [kind]
      properties:
        time: { type: string, format: date-time }
        kind: { type: string, description: "text, tool, result, retry, or cut where the rest was not kept." }
        tool: { type: string }
        text: { type: string }
        failed: { type: boolean }
    Question:
      type: object
      required: [seq, text]
      properties:
        seq: { type: integer }
        text: { type: string }
        schema: { description: "The JSON Schema of the answer. Without one, the answer is a string." }
        until: { type: string, format: date-time, description: When the script gives up. }
        function: { type: string, description: The function whose call is to be approved. }
        input: { description: That call's input. }
    Event:
      type: object
      required: [type, runId, time]
      properties:
        type: { type: string, enum: [start, phase, log, agent-start, agent-end, wait, question, end] }
        runId: { type: string }
        time: { type: string, format: date-time }
        meta: { $ref: "#/components/schemas/Meta" }
        title: { type: string }
        message: { type: string }
        until: { type: string, format: date-time }
        ask: { $ref: "#/components/schemas/Question" }
        seq: { type: integer }
        label: { type: string }
        phase: { type: string }
        replayed: { type: boolean }
        outcome: { type: string, enum: [completed, failed, cancelled] }
        reason: { type: string }
        usage: { $ref: "#/components/schemas/Usage" }
        stopReason: { type: string }
        agentsStarted: { type: integer }
        agentsFailed: { type: integer }
        errors: { type: array, items: { $ref: "#/components/schemas/LostError" } }
        dropped: { type: integer }
        code: { type: string }
        status: { type: string }
    Change:
      type: object
      required: [now, run]
      properties:
        now: { type: string, format: date-time, description: The server's clock. }
        run: { $ref: "#/components/schemas/Summary" }
        phases: { type: array, description: The titles of phases that are new., items: { type: string } }
        calls:
          type: array
          description: Calls that are new or have changed, without prompts, options, answers or transcripts.
          items: { $ref: "#/components/schemas/Call" }
        narration:
          type: array
          description: New phase, log and wait events.
          items: { $ref: "#/components/schemas/Event" }
        recovered:
          type: array
          description: New times at which the run went on after an interruption.
          items: { type: string, format: date-time }
        usageByModel: { type: array, description: "All of it, when it has changed.", items: { $ref: "#/components/schemas/Usage" } }
        result: { $ref: "#/components/schemas/Result" }
    Usage:
      type: object
      required: [inputTokens, outputTokens]
      properties:
        inputTokens: { type: integer, description: With those read from or written to a cache. }
        outputTokens: { type: integer }
        cachedTokens: { type: integer }
        costUsd: { type: number, description: Left out where the price is not known. }
        model: { type: string }
    Bill:
      type: object
      required: [from, to, tenants]
      properties:
        from: { type: string, format: date-time }
        to: { type: string, format: date-time }
        tenants:
          type: array
          items:
            title: TenantUsage
            type: object
            required: [tenant, usage, usageByModel]
            properties:
              tenant: { type: string }
              usage: { $ref: "#/components/schemas/Usage" }
              usageByModel: { type: array, items: { $ref: "#/components/schemas/Usage" } }
              allowance:
                title: Allowance
                type: object
                description: "For the period that is under way, whatever from and to are."
                required: [tokens, used, resets]
                properties:
                  tokens: { type: integer }
                  used: { type: integer }
                  resets: { type: string, format: date-time }
    Function:
      type: object
      required: [name, description, readOnly, idempotent, approval]
      properties:
        name: { type: string }
        description: { type: string }
        inputSchema: {}
        outputSchema: {}
        readOnly: { type: boolean }
        idempotent: { type: boolean }
        approval: { type: boolean }
    LostError:
      type: object
      description: What an item of parallel() or pipeline() threw, or a rejection that nothing handled.
      properties:
        kind: { type: string }
        message: { type: string }
        line: { type: integer }
        count: { type: integer }
    Fault:
      type: object
      required: [code, message]
      properties:
        code: { type: string, description: "Such as NOT_FOUND, SCRIPT_PARSE or TOKEN_BUDGET." }
        message: { type: string }
        line: { type: integer, description: "Where it arose, in the script or in the saved workflow." }
        workflow: { type: string, description: That saved workflow. }
