import type { Component, GraphNode, Reference, Resource } from "../../../artifacts/formats/ocm/types.ts";
import type { Budget } from "../../../lib/cel/budget.ts";
import { compareVersions, parseLooseVersion } from "../../../lib/versions/version.ts";
import type { Question } from "../question.ts";
import { compileSelector, type Matcher, mergeLabels, type Subject } from "./selector.ts";

/** Returns the selected component versions in result order, each with only its selected resources. */
export function selectNodes(nodes: readonly GraphNode[], question: Question, budget: Budget): GraphNode[] {
  const [byReference, byComponent, byResource] = (
    ["referenceSelector", "componentSelector", "resourceSelector"] as const
  ).map((name) => compileSelector(`spec.${name}`, question[name], budget));
  const referenced = byReference ? referencedNodes(nodes, byReference) : nodes;
  return inResultOrder(
    referenced.filter(({ descriptor }) => byComponent?.(componentSubject(descriptor.component)) ?? true),
  ).map((node) => (byResource ? withResources(node, byResource) : node));
}

function referencedNodes(nodes: readonly GraphNode[], matches: Matcher): GraphNode[] {
  const children = new Map(
    nodes
      .slice(1)
      .map((node) => [`${node.descriptor.component.name}:${node.descriptor.component.version}`, node]),
  );
  const kept = new Set<GraphNode>();
  for (const { descriptor } of nodes) {
    for (const reference of descriptor.component.componentReferences) {
      const child = children.get(`${reference.componentName}:${reference.version}`);
      if (child && !kept.has(child) && matches(referenceSubject(reference, child.descriptor.component)))
        kept.add(child);
    }
  }
  return [...kept];
}

function withResources(node: GraphNode, matches: Matcher): GraphNode {
  const { component } = node.descriptor;
  const resources = component.resources.filter((resource) => matches(resourceSubject(resource)));
  return { ...node, descriptor: { ...node.descriptor, component: { ...component, resources } } };
}

function referenceSubject(
  { name, componentName, version, extraIdentity, labels }: Reference,
  child: Component,
): Subject {
  return {
    identity: { ...extraIdentity, name: componentName, componentName, referenceName: name, version },
    labels: mergeLabels(child.labels, labels),
  };
}

function componentSubject({ name, version, labels }: Component): Subject {
  return { identity: { name, version }, labels: mergeLabels(labels) };
}

function resourceSubject({ name, version, extraIdentity, labels }: Resource): Subject {
  return { identity: { ...extraIdentity, name, version }, labels: mergeLabels(labels) };
}

/** Sorts by name, then by version as semver. Versions that are not semver come last, by their text. */
function inResultOrder(nodes: GraphNode[]): GraphNode[] {
  const byText = (a: string, b: string): number => (a < b ? -1 : Number(a > b));
  return nodes
    .map((node) => ({
      node,
      component: node.descriptor.component,
      version: parseLooseVersion(node.descriptor.component.version),
    }))
    .sort(
      (a, b) =>
        byText(a.component.name, b.component.name) ||
        (a.version && b.version
          ? compareVersions(a.version, b.version)
          : Number(!a.version) - Number(!b.version)) ||
        byText(a.component.version, b.component.version),
    )
    .map(({ node }) => node);
}
