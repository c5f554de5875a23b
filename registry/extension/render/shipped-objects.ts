// This file renders the objects that a bundle ships beside its CSV and CRDs.
import { findShippedKind } from "../../../artifacts/formats/bundle/kinds.ts";
import { isKind, type Typed } from "../../objectdeployment/manifest.ts";
import type { Generator } from "./target.ts";

/** Monitoring, console and autoscaler kinds are optional: an operator works without them. */
export const isOptionalKind = (object: Typed): boolean => !!findShippedKind(object)?.isOptional;

export const shippedObjects: Generator = ({ others }, { namespace }) =>
  others.map((object) => {
    // An autoscaler is namespaced, so one that names no namespace could not be applied as written.
    const needsNamespace =
      isKind(object, "autoscaling.k8s.io", "VerticalPodAutoscaler") && !object.metadata.namespace;
    return findShippedKind(object)?.isInstalledInNamespace || needsNamespace
      ? { ...object, metadata: { ...object.metadata, namespace } }
      : object;
  });
