# Any Debian with Node.js 24 and npm will do as the base.
ARG BASE_IMAGE=docker.io/library/node:24-trixie-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit
COPY . .
# Type declarations, source maps and the binaries of other platforms are over half of the dependencies.
RUN npm run build \
    && npm prune --omit=dev --ignore-scripts --no-audit \
    && find node_modules -type f \( -name '*.ts' -o -name '*.[cm]ts' -o -name '*.map' \) -delete \
    && find node_modules -path '*/prebuilds/*' -type f ! -path "*/linux-$(node -p process.arch)/*" -delete \
    && rm -r dist/scripts dist/.tsbuildinfo

FROM ${BASE_IMAGE}
# git reads Git catalogs, and needs none of the Perl modules that its package brings.
# tini reaps the helpers of a git that was stopped.
# OpenShift runs a container under a uid of its own choice in group 0, so that group may write the data folder.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/* /usr/share/perl /usr/lib/*/perl /usr/lib/*/libperl.* \
    && install --directory --owner=1000 --group=0 --mode=0770 /var/lib/chandler \
    && ln -s /app/dist/cli/main.js /usr/local/bin/chandler
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/package.json ./
COPY --from=build /app/examples examples
COPY --from=build /app/dist dist
USER 1000:1000
EXPOSE 8443
ENTRYPOINT ["tini", "--", "chandler"]
CMD ["serve", "--data-dir=/var/lib/chandler"]
