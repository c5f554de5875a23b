// These are the fields of a ValidatingAdmissionPolicy and its bindings, which the cluster has validated and defaulted.
import type { ClusterObject } from "../../cluster/client.ts";
import type { Reason } from "../generic/errors.ts";
import type { LabelSelector } from "../generic/selectors/label-selector.ts";
import type { MatchResources } from "./matching.ts";

export interface NamedExpression {
  name: string;
  expression: string;
}

export interface Validation {
  expression: string;
  message?: string;
  messageExpression?: string;
  reason?: Reason;
}

/** A Program is all the CEL of one policy. A webhook has only match conditions. */
export interface Program {
  matchConditions?: NamedExpression[];
  variables?: NamedExpression[];
  validations?: Validation[];
  auditAnnotations?: { key: string; valueExpression: string }[];
}

export interface ParamKind {
  apiVersion: string;
  kind: string;
}

export interface ParamRef {
  name?: string;
  namespace?: string;
  selector?: LabelSelector;
  parameterNotFoundAction?: "Allow" | "Deny";
}

export interface Policy extends ClusterObject {
  spec: Program & {
    matchConstraints: MatchResources;
    paramKind?: ParamKind;
    failurePolicy: "Fail" | "Ignore";
  };
}

export interface Binding extends ClusterObject {
  spec: {
    policyName: string;
    paramRef?: ParamRef;
    matchResources?: MatchResources;
    validationActions: ("Deny" | "Warn" | "Audit")[];
  };
}
